// What the simulated CUDA and HIP share. Both use the same result codes for all of it.
//
// A stream's work happens only when something waits for that stream.
//
// SIM_WRONG=name          kernels and copies whose name starts so leave one wrong word
// SIM_WRONG_PERCENT=n     how far into a stored buffer that word is
// SIM_CHECKER=idle, blind the check kernel does nothing, or finds every word right
// SIM_CLOCK=backwards     events report negative times
// SIM_REFUSE, SIM_RUBBISH an attribute's number, which fails or is -1
// SIM_LISTED_CARDS=n      this driver lists fewer cards than the monitor does
// SIM_NO_PEERS=1          cards cannot reach each other directly
#pragma once

#include <dlfcn.h>

#include <chrono>
#include <deque>
#include <functional>
#include <vector>

#include "defects.hpp"
#include "heap.hpp"

extern "C" void sim_run_kernel(void*, unsigned, unsigned, char* const*, const uint64_t*, const uint32_t*);

#pragma GCC visibility push(hidden)
namespace sim {

enum Code { OK = 0, BAD_VALUE = 1, FULL = 2, NOT_STARTED = 3, NO_DEVICE = 100, BAD_DEVICE = 101, NO_CONTEXT = 201,
            BAD_HANDLE = 400, NOT_FOUND = 500, NOT_READY = 600, PEER_KNOWN = 704 };

// A tiny card, since its kernels run on the host.
constexpr int UNITS = 2, THREADS_PER_UNIT = 1024, THREADS_PER_BLOCK = 1024, CLOCK_KHZ = 500000;

struct Object {
    int card = current_card;
    virtual ~Object() = default;
};
struct Stream : Object {
    std::deque<std::function<void()>> work;
};
struct Event : Object {
    Stream* pending_on = nullptr;
    std::chrono::steady_clock::time_point when;
};
struct Arguments {
    uint64_t buffers[3], integers[2];
    uint32_t coefficients[2];
};
using KernelCode = std::function<void(unsigned blocks, unsigned threads, unsigned shared_bytes, const Arguments&)>;
struct Function : Object {
    std::string name;
    size_t argument_bytes;
    KernelCode code;
    unsigned max_shared_bytes = 48 << 10;
};
struct Module : Object {
    const char* image = nullptr;
    std::map<std::string, Function> functions;
};

inline struct Objects : std::set<Object*> {
    ~Objects() {
        if (!empty()) log("leak: objects, " + std::to_string(size()));
    }
} objects;

// The cards that the mask leaves, by ordinal.
inline std::vector<int> visible;

inline Code start(const char* mask_variable) {
    visible.clear();
    const char* mask = getenv(mask_variable);
    for (int card = 0; card < number("SIM_LISTED_CARDS", card_count()); card++)
        if (!mask || (mask[0] != '-' && strchr(mask, '0' + card))) visible.push_back(card);
    return visible.empty() ? NO_DEVICE : OK;
}

inline bool is_device(int ordinal) { return ordinal >= 0 && ordinal < (int)visible.size(); }

template <class T> T* own(const void* handle) {
    T* object = objects.count((Object*)handle) ? dynamic_cast<T*>((Object*)handle) : nullptr;
    return object && object->card == current_card ? object : nullptr;
}

template <class T> Code create(void* handle) {
    REQUIRE(current_card >= 0, NO_CONTEXT);
    objects.insert(*(Object**)handle = new T);
    return OK;
}

template <class T> Code destroy(void* handle) {
    REQUIRE(own<T>(handle), BAD_HANDLE);
    objects.erase((Object*)handle);
    delete (Object*)handle;
    return OK;
}

inline Code enqueue(void* stream, std::function<void()> work) {
    REQUIRE(own<Stream>(stream), BAD_HANDLE);
    own<Stream>(stream)->work.push_back(std::move(work));
    return OK;
}

inline void drain(Stream* stream) {
    while (!stream->work.empty()) {
        auto work = std::move(stream->work.front());
        stream->work.pop_front();
        work();
    }
}

inline Code wait(void* stream) {
    REQUIRE(own<Stream>(stream), BAD_HANDLE);
    return drain(own<Stream>(stream)), OK;
}

inline Code wait_for_all() {
    REQUIRE(current_card >= 0, NO_CONTEXT);
    for (Object* object : objects)
        if (Stream* stream = own<Stream>(object)) drain(stream);
    return OK;
}

inline Code record(void* handle, void* stream) {
    Event* event = own<Event>(handle);
    REQUIRE(event, BAD_HANDLE);
    event->pending_on = own<Stream>(stream);
    return enqueue(stream, [event] { event->when = card_time(), event->pending_on = nullptr; });
}

inline Code hold(void* stream, void* handle) {
    Event* event = own<Event>(handle);
    REQUIRE(event, BAD_HANDLE);
    return enqueue(stream, [event] {
        if (event->pending_on) drain(event->pending_on);
    });
}

inline Code elapsed(float* milliseconds, void* from, void* to) {
    Event *start = own<Event>(from), *end = own<Event>(to);
    REQUIRE(start && end && !start->pending_on && !end->pending_on, NOT_READY);
    *milliseconds = std::chrono::duration<float, std::milli>(end->when - start->when).count();
    if (text("SIM_CLOCK") == "backwards") *milliseconds *= -1;
    return OK;
}

inline Code allocate(void* address, Kind kind, size_t bytes) {
    REQUIRE(current_card >= 0, NO_CONTEXT);
    REQUIRE(bytes > 0, BAD_VALUE);
    return (*(uintptr_t*)address = heap.allocate(current_card, kind, bytes)) ? OK : FULL;
}

inline Code release(uintptr_t address, std::set<Kind> kinds) {
    REQUIRE(current_card >= 0, NO_CONTEXT);
    REQUIRE(heap.release(address, kinds), BAD_VALUE);
    return OK;
}

inline Code memory_info(size_t* free, size_t* total) {
    REQUIRE(current_card >= 0, NO_CONTEXT);
    *free = heap.free_bytes(current_card), *total = memory_bytes();
    return OK;
}

inline bool is_told_wrong(const std::string& name) {
    static const std::string wrong = text("SIM_WRONG");
    return !wrong.empty() && name.rfind(wrong, 0) == 0;
}

// One end of a copy: on a card, or for HOST anywhere in host memory.
constexpr int HOST = -2;
struct End {
    uintptr_t address;
    int card;
    char* resolve(size_t bytes) const {
        return card == HOST ? heap.resolve_any(address, bytes, HOST + 100) : heap.resolve(address, bytes, card);
    }
};

inline Code copy(End to, End from, size_t bytes, void* stream) {
    REQUIRE(bytes > 0 && to.resolve(bytes) && from.resolve(bytes), BAD_VALUE);
    return enqueue(stream, [=] {
        if (!to.resolve(bytes) || !from.resolve(bytes)) return log("violation: freed while a copy was queued");
        Clock::time_point start = Clock::now();
        memcpy(to.resolve(bytes), from.resolve(bytes), bytes);
        if (from.card == HOST) cross_switch(to.card, start);
        if (is_told_wrong(from.card == HOST ? "upload" : to.card == HOST ? "download" : "driver-copy"))
            to.resolve(bytes)[bytes - 1] ^= 0x40;
    });
}

inline Code fill(uintptr_t address, unsigned char byte, size_t bytes, void* stream) {
    End to{address, current_card};
    REQUIRE(to.resolve(bytes), BAD_VALUE);
    return enqueue(stream, [=] { memset(to.resolve(bytes), byte, bytes); });
}

// The kernel of this name in kernels.cpp. It is empty if there is none.
inline KernelCode host_kernel(const std::string& name) {
    Dl_info library;
    dladdr((void*)&sim_run_kernel, &library);
    static void* handle = dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    void* kernel = dlsym(handle, name.c_str());
    if (!kernel) return nullptr;
    return [kernel, card = current_card](unsigned blocks, unsigned threads, unsigned, const Arguments& arguments) {
        char* buffers[3];
        for (int n = 0; n < 3; n++) buffers[n] = heap.resolve(arguments.buffers[n], 1, card);
        sim_run_kernel(kernel, blocks, threads, buffers, arguments.integers, arguments.coefficients);
    };
}

inline Code function(void* handle, void* module, const char* name) {
    REQUIRE(own<Module>(module), BAD_HANDLE);
    auto found = own<Module>(module)->functions.find(name);
    REQUIRE(found != own<Module>(module)->functions.end() && found->second.code, NOT_FOUND);
    *(Function**)handle = &found->second;
    return OK;
}

// The log gets "beside: NAME" once for each kernel that is queued while another stream has work.
inline void log_overlap(const std::string& name, void* stream) {
    static std::set<std::string> logged;
    for (Object* object : objects) {
        Stream* other = own<Stream>(object);
        if (other && other != stream && !other->work.empty() && logged.insert(name).second) log("beside: " + name);
    }
}

inline Code launch(void* handle, const unsigned (&grid)[3], const unsigned (&block)[3], unsigned shared_bytes, void* stream,
                   void** parameters, void** extra, void* end_marker) {
    Function* function = (Function*)handle;
    REQUIRE(function && function->card == current_card, BAD_HANDLE);
    REQUIRE(grid[0] >= 1 && (uint64_t)grid[0] * block[0] < (1ull << 32) && grid[1] * grid[2] == 1, BAD_VALUE);
    REQUIRE(block[0] >= 1 && block[0] <= THREADS_PER_BLOCK && block[1] * block[2] == 1, BAD_VALUE);
    REQUIRE(shared_bytes <= function->max_shared_bytes, BAD_VALUE);
    REQUIRE(!parameters && extra && extra[0] == (void*)1 && extra[2] == (void*)2 && extra[4] == end_marker, BAD_VALUE);
    REQUIRE(*(size_t*)extra[3] == function->argument_bytes && function->argument_bytes == sizeof(Arguments), BAD_VALUE);
    Arguments arguments = *(Arguments*)extra[1];
    for (uint64_t buffer : arguments.buffers) REQUIRE(!buffer || heap.resolve(buffer, 1, current_card), BAD_VALUE);
    std::string defect = defect_of(function->name, function->card);
    if (defect == "lost" || defect == "trap") return (Code)719;
    draw_power(function->name, function->card);
    log_overlap(function->name, stream);
    return enqueue(stream, [=, blocks = grid[0], threads = block[0]] {
        Clock::time_point start = Clock::now();
        char* output = heap.resolve(arguments.buffers[2], 1, function->card);
        std::string checker = function->name == "check" ? text("SIM_CHECKER") : "";
        if (checker == "idle" || defect == "idle") return keep_pace(function->name, function->card, start);
        function->code(blocks, threads, shared_bytes, arguments);
        for (size_t n = 0; checker == "blind" && n < blocks * threads; n++) memset(output + 16 * n + 4, 0, 12);
        spoil(defect, (uint32_t*)output, heap.bytes_at(arguments.buffers[2]) / 4);
        keep_pace(function->name, function->card, start);
        if (!is_told_wrong(function->name)) return;
        // A kernel that stores a whole buffer gets its very last word wrong, or one that far in.
        bool stores_all = std::set<std::string>{"writ", "copy", "tria", "fill"}.count(function->name.substr(0, 4));
        size_t quads = arguments.integers[0];
        ((uint32_t*)output)[stores_all ? quads * 4 * number("SIM_WRONG_PERCENT", 100) / 100 - 1 : 0] ^= 0x40;
    });
}

inline Code attribute(int* value, int attribute, int device, const std::map<int, int>& known) {
    REQUIRE(is_device(device), BAD_DEVICE);
    if (attribute == number("SIM_REFUSE", -1)) return BAD_VALUE;
    if (const Answer* given = answer("attribute(" + std::to_string(attribute) + ")"))
        return given->code ? (Code)given->code : (*value = (*given)[0], OK);
    REQUIRE(known.count(attribute), BAD_VALUE);
    *value = attribute == number("SIM_RUBBISH", -1) ? -1 : known.at(attribute);
    return OK;
}

inline Code enable_peer(int peer) {
    static std::set<std::pair<int, int>> enabled;
    REQUIRE(current_card >= 0 && peer != current_card && !number("SIM_NO_PEERS"), BAD_DEVICE);
    return enabled.insert({current_card, peer}).second ? OK : PEER_KNOWN;
}

}  // namespace sim
#pragma GCC visibility pop
