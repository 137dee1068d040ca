// The part of NCCL or RCCL that devtool uses. It lives in the simulated driver, to share its memory.
// One thread holds every rank of a process, so a call outside a group would wait for ever, and is refused.
// Between processes, nccl_ring.hpp carries the data over TCP.
//
// SIM_TRANSPORT=name is what NCCL_DEBUG_FILE says is used, and Socket otherwise.
// SIM_WRONG=nccl leaves the last element of the last rank wrong, and no-groups opens no group.

#if defined(VENDOR_HEADERS) && !defined(HIP_BLAS)
#include <nccl.h>
#else
typedef int ncclResult_t, ncclDataType_t, ncclRedOp_t;
typedef void* ncclComm_t;
struct ncclUniqueId {
    char internal[128];
};
#endif

#include "nccl_ring.hpp"

static_assert(sizeof(ncclUniqueId) == 128 && sizeof(nccl::Id) <= 128);

CONSTANT(ncclFloat32, 7);
CONSTANT(ncclSum, 0);
CONSTANT(ncclSystemError, 2);
CONSTANT(ncclInvalidArgument, 4);
CONSTANT(ncclInvalidUsage, 5);

namespace nccl {
namespace {

struct Rank {
    int card, number, count;
    // Only a communicator that spans processes has one.
    std::shared_ptr<Ring> ring;
};

// A call of ncclCommInitRank, which takes effect at the end of its group.
struct Joining {
    ncclComm_t* to;
    Id id;
    int card, number, count;
};

// One rank's part of an all-reduce, or one end of a message, which lacks `from` or `to`.
struct Call {
    Rank* rank;
    void* stream;
    float *from, *to;
    size_t count;
    int peer;
};

struct Ranks : std::set<Rank*> {
    ~Ranks() {
        if (!empty()) sim::log("leak: objects, a communicator");
    }
} ranks;
std::vector<Call> calls;
std::vector<Joining> joinings;
int depth = 0;

int add(ncclComm_t handle, void* stream, const void* from, void* to, size_t count, int type, int peer) {
    Rank* rank = (Rank*)handle;
    REQUIRE(depth > 0, (int)ncclInvalidUsage);
    REQUIRE(ranks.count(rank) && type == ncclFloat32 && peer >= -1 && peer < rank->count, (int)ncclInvalidArgument);
    REQUIRE(objects.count((Object*)stream) && ((Object*)stream)->card == rank->card, (int)ncclInvalidArgument);
    auto resolve = [&](const void* at) { return (float*)heap.resolve((uintptr_t)at, 4 * count, rank->card); };
    REQUIRE((!from || resolve(from)) && (!to || resolve(to)), (int)ncclInvalidArgument);
    calls.push_back({rank, stream, from ? resolve(from) : nullptr, to ? resolve(to) : nullptr, count, peer});
    return 0;
}

void name_transport() {
    if (text("NCCL_DEBUG") != "INFO" || text("NCCL_DEBUG_SUBSYS", "INIT").find("INIT") == std::string::npos) return;
    std::ofstream(text("NCCL_DEBUG_FILE"), std::ios::app)
        << "sim:1:1 [0] NCCL INFO Using network " << text("SIM_TRANSPORT", "Socket") << "\n";
}

// Waits for the other processes, and only then gives out the handles.
int join(std::vector<Joining> group) {
    const Joining& first = group[0];
    std::set<int> cards;
    for (size_t n = 0; n < group.size(); n++) {
        REQUIRE(group[n].id.secret == first.id.secret && group[n].count == first.count, (int)ncclInvalidUsage);
        REQUIRE(cards.insert(group[n].card).second && group[n].number == first.number + (int)n, (int)ncclInvalidUsage);
    }
    auto ring = std::make_shared<Ring>();
    if (int code = ring->join(first.id, first.number, group.size(), first.count)) return code;
    for (const Joining& one : group) *one.to = (ncclComm_t)*ranks.insert(new Rank{one.card, one.number, one.count, ring}).first;
    return 0;
}

// The first stream that is waited for does the exchange for all of this process's ranks.
int launch_between_processes(const std::vector<Call>& group) {
    const Call& first = group[0];
    std::set<Rank*> present;
    for (const Call& call : group) {
        REQUIRE(call.rank->ring == first.rank->ring && present.insert(call.rank).second, (int)ncclInvalidUsage);
        REQUIRE(call.count == first.count && call.peer == first.peer, (int)ncclInvalidUsage);
    }
    REQUIRE((int)group.size() == first.rank->ring->own_ranks, (int)ncclInvalidUsage);
    REQUIRE(first.peer < 0 || (first.rank->count == 2 && first.peer != first.rank->number), (int)ncclInvalidUsage);
    auto data = std::make_shared<std::optional<std::vector<float>>>();
    for (const Call& call : group) {
        ((Stream*)call.stream)->work.push_back([=] {
            if (!*data) {
                std::vector<float>& words = data->emplace(call.count);
                for (const Call& other : group)
                    for (size_t n = 0; other.from && n < call.count; n++) words[n] += other.from[n];
                if (call.peer < 0) call.rank->ring->all_reduce(words);
                else call.rank->ring->pass(words, call.from != nullptr);
            }
            if (!call.to) return;
            memcpy(call.to, (*data)->data(), 4 * call.count);
            if (call.count > 2 && is_told_wrong("nccl")) call.to[call.count - 1] += 1;
        });
    }
    return 0;
}

// Each rank's output is written only when its own stream is waited for.
int launch(std::vector<Call> group) {
    if (!joinings.empty()) {
        REQUIRE(group.empty(), (int)ncclInvalidUsage);
        return join(std::exchange(joinings, {}));
    }
    if (!group.empty() && group[0].rank->ring) return launch_between_processes(group);
    for (const Call& call : group) {
        std::vector<const float*> sources;
        int partners = 0;
        for (const Call& other : group) {
            bool matches = call.peer < 0 ? other.peer < 0
                                         : other.rank->number == call.peer && other.peer == call.rank->number && !other.to != !call.to;
            if (matches && other.count == call.count) partners++, sources.push_back(other.from);
        }
        REQUIRE(partners == (call.peer < 0 ? call.rank->count : 1), (int)ncclInvalidUsage);
        if (!call.to) continue;
        int last = call.rank->count - 1;
        ((Stream*)call.stream)->work.push_back([=] {
            Clock::time_point start = Clock::now();
            memset(call.to, 0, 4 * call.count);
            for (const float* source : sources)
                for (size_t n = 0; n < call.count; n++) call.to[n] += source[n];
            if (call.rank->number < last || (call.peer >= 0 && call.peer < last)) return;
            if (is_told_wrong("nccl")) call.to[call.count - 1] += 1;
            keep_pace("nccl", call.rank->card, start);
        });
    }
    return 0;
}

}  // namespace
}  // namespace nccl

#define NCCL_CALL(name, parameters, ...)                     \
    extern "C" ncclResult_t name parameters {                \
        ENTER(ncclResult_t);                                 \
        return (ncclResult_t)[&]() -> int { __VA_ARGS__ }(); \
    }

NCCL_CALL(ncclGetVersion, (int* version), *version = 21803; return 0;)
NCCL_CALL(ncclCommInitAll, (ncclComm_t * to, int count, const int* devices),
          REQUIRE((int)std::set<int>(devices, devices + count).size() == count, (int)ncclInvalidUsage);
          for (int n = 0; n < count; n++) {
              REQUIRE(is_device(devices[n]), (int)ncclInvalidArgument);
              to[n] = (ncclComm_t)*nccl::ranks.insert(new nccl::Rank{visible[devices[n]], n, count, nullptr}).first;
          } nccl::name_transport(); return 0;)
NCCL_CALL(ncclGetUniqueId, (ncclUniqueId * to), nccl::Id id; if (!nccl::start_root(id)) return ncclSystemError;
          memset(to, 0x5a, sizeof *to); memcpy(to->internal + sizeof *to - sizeof id, &id, sizeof id); return 0;)
NCCL_CALL(ncclCommInitRank, (ncclComm_t * to, int count, ncclUniqueId whole, int number), nccl::Id id;
          memcpy(&id, whole.internal + sizeof whole - sizeof id, sizeof id);
          REQUIRE(to && whole.internal[0] == 0x5a && id.magic == nccl::MAGIC, (int)ncclInvalidArgument);
          REQUIRE(number >= 0 && number < count, (int)ncclInvalidArgument);
          REQUIRE(current_card >= 0, (int)ncclInvalidUsage);
          nccl::joinings.push_back({to, id, current_card, number, count});
          return nccl::depth ? 0 : nccl::launch({});)
NCCL_CALL(ncclCommDestroy, (ncclComm_t rank), REQUIRE(nccl::ranks.erase((nccl::Rank*)rank), (int)ncclInvalidArgument);
          delete (nccl::Rank*)rank; return 0;)
NCCL_CALL(ncclGroupStart, (), nccl::depth += !is_told_wrong("no-groups"); return 0;)
NCCL_CALL(ncclGroupEnd, (), REQUIRE(nccl::depth > 0, (int)ncclInvalidUsage);
          return --nccl::depth ? 0 : nccl::launch(std::move(nccl::calls));)
NCCL_CALL(ncclAllReduce,
          (const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t operation, ncclComm_t rank, cudaStream_t stream),
          REQUIRE(operation == ncclSum, (int)ncclInvalidArgument); return nccl::add(rank, stream, from, to, count, type, -1);)
NCCL_CALL(ncclSend, (const void* from, size_t count, ncclDataType_t type, int peer, ncclComm_t rank, cudaStream_t stream),
          return nccl::add(rank, stream, from, nullptr, count, type, peer);)
NCCL_CALL(ncclRecv, (void* to, size_t count, ncclDataType_t type, int peer, ncclComm_t rank, cudaStream_t stream),
          return nccl::add(rank, stream, nullptr, to, count, type, peer);)
