// What every simulated driver shares: its settings, its scripted faults and its log.
//
// SIM_LOG=file     gets a line for each violation, leak and context
// SIM_TRACE=1      adds each call's name to it, once
// SIM_FAULT=call:action[:skip]
//                  hang, crash, print or a code to return, after `skip` good calls. The action
//                  `lost` fails that card from then on, in later processes too.
// SIM_CARDS, SIM_MEMORY_MIB, SIM_NAME, SIM_INTEGRATED and SIM_MIG describe the machine.
// SIM_ANSWERS=file replaces the usual answers. Each line has a key, a result code and the values,
//                  between tabs. A later line wins, and "N/" before a key limits it to card N.
//                  After "used/", it applies only once some process has opened a card, and after
//                  "late/" only once one has launched SIM_LATE kernels on that card.
#pragma once

#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <sstream>
#include <string>
#include <vector>

// With the vendor's header, a constant is checked; without, it is defined.
#ifdef VENDOR_HEADERS
#define CONSTANT(name, value) static_assert((long)(name) == (value), #name)
#else
#define CONSTANT(name, value) constexpr int name = value
#endif

// Starts a driver call: takes the lock, and plays this call's fault if it has one.
#define ENTER(Result)                                       \
    std::lock_guard<std::recursive_mutex> held(sim::mutex); \
    if (int scripted = sim::fault(__func__)) return (Result)scripted

// Refuses what the real driver's documentation forbids.
#define REQUIRE(condition, code) \
    if (!(condition)) return sim::log("violation: " + std::string(__func__) + ": " #condition), code

#pragma GCC visibility push(hidden)
namespace sim {

inline std::recursive_mutex mutex;

inline std::string text(const char* name, const char* otherwise = "") {
    const char* value = getenv(name);
    return value ? value : otherwise;
}

inline long number(const char* name, long otherwise = 0) {
    const char* value = getenv(name);
    return value ? atol(value) : otherwise;
}

inline void log(const std::string& line) {
    if (FILE* file = fopen(text("SIM_LOG").c_str(), "a")) {
        fprintf(file, "%s\n", line.c_str());
        fclose(file);
    }
}

// The card that this thread is using, or -1.
inline thread_local int current_card = -1;

inline std::string lost_marker(int card) { return text("SIM_LOG") + ".lost" + std::to_string(card); }
inline std::string used_marker() { return text("SIM_LOG") + ".used"; }
inline std::string late_marker(int card) { return text("SIM_LOG") + ".late" + std::to_string(card); }
// While a process computes on a card, this holds the percentage of its power limit that it draws.
inline std::string draw_marker(int card) { return text("SIM_LOG") + ".draw" + std::to_string(card); }
inline bool is_lost(int card) { return access(lost_marker(card).c_str(), F_OK) == 0; }

// After an illegal access, CUDA fails every later call of the process.
inline bool is_context_spoilt = false;

inline int fault(const char* call) {
    if (is_context_spoilt) return 700;
    static const std::string script = text("SIM_FAULT");
    static const bool traces = number("SIM_TRACE");
    static std::set<std::string> traced;
    static long calls = 0;
    if (traces && traced.insert(call).second) log(std::string("call: ") + call);
    size_t length = strlen(call);
    static const bool may_be_lost = script.find(":lost") != std::string::npos || number("SIM_LATE");
    if (may_be_lost && is_lost(current_card)) return 719;
    if (script.compare(0, length, call) != 0 || script[length] != ':') return 0;
    std::string action = script.substr(length + 1);
    if (size_t colon = action.find(':'); colon != std::string::npos) {
        if (calls++ < atol(action.c_str() + colon + 1)) return 0;
        action.resize(colon);
    }
    if (action == "crash") signal(SIGSEGV, SIG_DFL), raise(SIGSEGV);
    while (action == "hang") pause();
    if (action == "print" && calls++ < 10) {
        printf("\033[2J{\"noise\": ");
        fflush(stdout);
        fputs("\033[31ma driver's remark\n", stderr);
    }
    if (action == "lost" && current_card == 0) return fclose(fopen(lost_marker(0).c_str(), "w")), 719;
    return atoi(action.c_str());
}

inline int card_count() { return number("SIM_CARDS", 1); }

struct Answer {
    int code = 0;
    std::vector<std::string> values;
    long long operator[](size_t nth) const { return atoll(values.at(nth).c_str()); }
};

inline std::map<std::string, Answer> read_answers(const std::string& path) {
    std::map<std::string, Answer> answers;
    std::ifstream file(path);
    for (std::string line, key, word; std::getline(file, line);) {
        std::istringstream words(line);
        std::getline(std::getline(words, key, '\t'), word, '\t');
        answers[key] = {atoi(word.c_str()), {}};
        while (std::getline(words, word, '\t')) answers[key].values.push_back(word);
    }
    return answers;
}

// Null unless SIM_ANSWERS has the key.
inline const Answer* answer(const std::string& key, int card = 0) {
    static const auto& answers = *new auto(read_answers(text("SIM_ANSWERS")));
    std::string own = std::to_string(card) + "/" + key;
    bool is_used = !answers.empty() && access(used_marker().c_str(), F_OK) == 0;
    bool is_late = is_used && access(late_marker(card).c_str(), F_OK) == 0;
    for (const std::string& wanted : {is_late ? "late/" + own : "", is_used ? "used/" + own : "", own, key})
        if (auto found = answers.find(wanted); found != answers.end()) return &found->second;
    return nullptr;
}

inline std::string answered_text(const std::string& key, size_t nth, const std::string& usual) {
    return answer(key) ? answer(key)->values.at(nth) : usual;
}

inline size_t memory_bytes() { return answer("total_bytes") ? (*answer("total_bytes"))[0] : number("SIM_MEMORY_MIB", 64) << 20; }

// Cards are numbered against the order of their addresses, as real ones often are.
inline int bus_of(int card) { return 0x9b - card; }

inline void uuid_of(int vendor, int card, bool slice, void* bytes) {
    memset(bytes, (slice ? 0xb0 : vendor) + card, 16);
    if (const Answer* known = answer("nvmlDeviceGetUUID")) {
        const char* digits = known->values.at(0).c_str() + strlen("GPU-");
        for (int n = 0; n < 16; n++, digits += 2) sscanf(digits += *digits == '-', "%2hhx", (unsigned char*)bytes + n);
    }
}

inline void copy_text(char* to, size_t room, const std::string& from) { snprintf(to, room, "%s", from.c_str()); }

}  // namespace sim
#pragma GCC visibility pop
