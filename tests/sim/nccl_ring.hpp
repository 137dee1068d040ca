// How the simulated NCCL moves bytes between processes: a ring of TCP streams, on the interface that
// NCCL_SOCKET_IFNAME names, or else on loopback.
//
// As with the real library, the maker of an id must live until all have joined, every process must
// make the same calls, and one whose neighbour has gone waits for ever.
//
// SIM_GROUP_DELAY_MS=n adds so long to each all-reduce of over two processes that this one is in.
#pragma once

#include <ifaddrs.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <random>
#include <thread>
#include <utility>

namespace nccl {
namespace {

constexpr uint64_t MAGIC = 0x73696d2d6e63636c;
constexpr int SYSTEM_ERROR = 2, INVALID_USAGE = 5;

struct Id {
    uint64_t magic, secret;
    sockaddr_in root;
};

// What a process tells the root.
struct Member {
    uint64_t secret;
    int first_rank, ranks, all_ranks;
    sockaddr_in address;
};

// What the root answers. It has no processes if the members disagree.
struct Place {
    int number, processes;
    sockaddr_in next;
};

int listen_at(sockaddr_in& address) {
    address = {};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    ifaddrs* all = nullptr;
    getifaddrs(&all);
    for (ifaddrs* one = all; one; one = one->ifa_next)
        if (one->ifa_addr && one->ifa_addr->sa_family == AF_INET && one->ifa_name == sim::text("NCCL_SOCKET_IFNAME"))
            address = *(sockaddr_in*)one->ifa_addr;
    freeifaddrs(all);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    socklen_t length = sizeof address;
    bool is_open = !bind(listener, (sockaddr*)&address, length) && !listen(listener, 64);
    return is_open && !getsockname(listener, (sockaddr*)&address, &length) ? listener : -1;
}

int connect_to(const sockaddr_in& address) {
    int stream = socket(AF_INET, SOCK_STREAM, 0), one = 1;
    setsockopt(stream, IPPROTO_TCP, TCP_NODELAY, &one, sizeof one);
    setsockopt(stream, IPPROTO_TCP, TCP_SYNCNT, &one, sizeof one);
    return connect(stream, (const sockaddr*)&address, sizeof address) ? -1 : stream;
}

// Sends and receives at once, and tells whether all of both went through.
bool exchange(int to, const void* out, size_t out_bytes, int from, void* in, size_t in_bytes) {
    size_t sent = 0, received = 0;
    while (sent < out_bytes || received < in_bytes) {
        pollfd ends[] = {{sent < out_bytes ? to : -1, POLLOUT, 0}, {received < in_bytes ? from : -1, POLLIN, 0}};
        poll(ends, 2, -1);
        if (ends[0].revents) {
            ssize_t moved = send(to, (const char*)out + sent, out_bytes - sent, MSG_DONTWAIT | MSG_NOSIGNAL);
            if (moved < 0 && errno != EAGAIN) return false;
            sent += std::max<ssize_t>(moved, 0);
        }
        if (ends[1].revents) {
            ssize_t moved = recv(from, (char*)in + received, in_bytes - received, 0);
            if (moved <= 0) return false;
            received += moved;
        }
    }
    return true;
}

void serve_as_root(int listener, uint64_t secret) {
    std::vector<std::pair<Member, int>> members;
    for (int ranks = 0; members.empty() || ranks < members[0].first.all_ranks;) {
        Member member;
        int stream = accept(listener, nullptr, nullptr);
        if (!exchange(-1, nullptr, 0, stream, &member, sizeof member) || member.secret != secret) continue;
        members.push_back({member, stream});
        ranks += member.ranks;
    }
    close(listener);
    std::sort(members.begin(), members.end(), [](auto& a, auto& b) { return a.first.first_rank < b.first.first_rank; });
    int next_rank = 0, processes = members.size();
    for (auto& [member, stream] : members) {
        if (member.first_rank != next_rank || member.all_ranks != members[0].first.all_ranks) processes = 0;
        next_rank += member.ranks;
    }
    for (size_t n = 0; n < members.size(); n++) {
        Place place{(int)n, processes, members[(n + 1) % members.size()].first.address};
        exchange(members[n].second, &place, sizeof place, -1, nullptr, 0);
        close(members[n].second);
    }
}

bool start_root(Id& id) {
    id.magic = MAGIC;
    id.secret = std::random_device()();
    int listener = listen_at(id.root);
    if (listener >= 0) std::thread(serve_as_root, listener, id.secret).detach();
    return listener >= 0;
}

struct Ring {
    int next = -1, previous = -1, own_ranks = 0;
    Place place{};

    ~Ring() { close(next), close(previous); }

    int join(const Id& id, int first_rank, int ranks, int all_ranks) {
        own_ranks = ranks;
        Member own{id.secret, first_rank, ranks, all_ranks, {}};
        int listener = listen_at(own.address), root = connect_to(id.root);
        if (listener < 0 || root < 0 || !exchange(root, &own, sizeof own, root, &place, sizeof place)) return SYSTEM_ERROR;
        close(root);
        REQUIRE(place.processes > 0, INVALID_USAGE);
        if ((next = connect_to(place.next)) < 0) return SYSTEM_ERROR;
        previous = accept(listener, nullptr, nullptr);
        close(listener);
        return 0;
    }

    // Each message starts with what its sender thinks that the call is.
    void step(uint64_t call, const float* out, size_t out_words, float* in, size_t in_words) {
        uint64_t theirs = call;
        bool is_sound = exchange(next, &call, out ? sizeof call : 0, previous, &theirs, in ? sizeof call : 0);
        if (theirs != call) sim::log("violation: the ranks make different calls");
        if (is_sound && theirs == call && exchange(next, out, 4 * out_words, previous, in, 4 * in_words)) return;
        for (;;) pause();
    }

    // With two processes, the next one is also the previous one.
    void pass(std::vector<float>& words, bool sends) {
        if (sends) step(2 * words.size() + 1, words.data(), words.size(), nullptr, 0);
        else step(2 * words.size() + 1, nullptr, 0, words.data(), words.size());
    }

    // Each part goes round once to be summed and once to be shared, so a process sends 2 (n - 1) / n of the buffer.
    void all_reduce(std::vector<float>& words) {
        size_t count = place.processes;
        if (count > 2) usleep(1000 * sim::number("SIM_GROUP_DELAY_MS"));
        auto start = [&](size_t part) { return words.size() * part / count; };
        std::vector<float> arrived(words.size() / count + 1);
        for (size_t turn = 0; turn < 2 * (count - 1); turn++) {
            size_t out = (place.number + 2 * count - turn) % count, in = (out + count - 1) % count;
            size_t in_words = start(in + 1) - start(in);
            step(2 * words.size(), words.data() + start(out), start(out + 1) - start(out), arrived.data(), in_words);
            float* part = words.data() + start(in);
            for (size_t n = 0; n < in_words; n++) part[n] = arrived[n] + (turn < count - 1 ? part[n] : 0);
        }
    }
};

}  // namespace
}  // namespace nccl
