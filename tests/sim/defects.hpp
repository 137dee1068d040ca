// How a simulated card wears out. These keys of SIM_ANSWERS describe it:
//
// pace     the milliseconds that every kernel but a read takes, by the card's own clock exactly
// draw     the percentage of its power limit that it draws once it computes, by default 95.
//          draw(warp) is for kernels whose name has that first word, and draw(gemm) for the library.
// switch   a name, and the milliseconds of an upload. Cards behind one switch share it.
// defect   a kind, and the start of the names of the kernels that it strikes:
//          flip    one bit of the output, once
//          stuck   bit 5 of word 1000 is always set
//          alias   words 1000 and 1000 + 2^16 are one cell
//          idle    the kernel does nothing
//          skew    every word of the output is wrong in the same way
//          trap    the launch fails
//          crash   the kernel spoils its context
//          hang    the kernel never ends
//          lost    the card falls off the bus
#pragma once

#include <fcntl.h>

#include <chrono>
#include <thread>

#include "script.hpp"

#pragma GCC visibility push(hidden)
namespace sim {

using Clock = std::chrono::steady_clock;

// What the host took beyond the paces. The card's clock leaves it out.
inline Clock::duration clock_lag;

inline Clock::time_point card_time() { return Clock::now() - clock_lag; }

inline void take_until(Clock::time_point end) {
    std::this_thread::sleep_until(end);
    clock_lag += Clock::now() - end;
}

// For the log: the time that this process kept its card busy.
inline struct Busy {
    long milliseconds = 0;
    ~Busy() {
        if (milliseconds) log("busy: " + std::to_string(milliseconds));
    }
} busy;

inline void keep_pace(const std::string& kernel, int card, Clock::time_point start) {
    const Answer* pace = answer("pace", card);
    if (!pace || kernel.rfind("read", 0) == 0) return;
    if (number("SIM_TRACE")) log("work: " + std::to_string(card) + " " + kernel);
    busy.milliseconds += (*pace)[0];
    take_until(start + std::chrono::milliseconds((*pace)[0]));
}

inline struct Draws : std::map<int, long> {
    ~Draws() {
        for (auto [card, percent] : *this) unlink(draw_marker(card).c_str());
    }
} draws;

inline void draw_power(const std::string& kernel, int card) {
    static const std::set<std::string> computing = {"arithmetic", "warp", "group", "block", "gemm"};
    std::string family = kernel.substr(0, kernel.find('_'));
    if (!computing.count(family)) return;
    const Answer* given = answer("draw(" + family + ")", card);
    if (!given) given = answer("draw", card);
    long percent = given ? (*given)[0] : 95;
    if (draws[card] == percent) return;
    draws[card] = percent;
    // Renamed into place, so that a monitor never reads half of it.
    std::ofstream(draw_marker(card) + ".new") << percent;
    rename((draw_marker(card) + ".new").c_str(), draw_marker(card).c_str());
}

// An upload takes as many times longer as its switch has cards that uploaded in the last while.
inline void cross_switch(int card, Clock::time_point start) {
    const Answer* own = answer("switch", card);
    if (!own) return;
    auto marker = [&](int user) { return text("SIM_LOG") + ".switch" + own->values[0] + std::to_string(user); };
    long now = std::chrono::duration_cast<std::chrono::milliseconds>(start.time_since_epoch()).count(), users = 1;
    int file = open(marker(card).c_str(), O_WRONLY | O_CREAT, 0600);
    if (write(file, &now, sizeof now) < 0 || close(file)) log("violation: cannot mark the switch");
    for (int other = 0; other < card_count(); other++) {
        long last = 0;
        std::ifstream(marker(other)).read((char*)&last, sizeof last);
        users += other != card && now - last < 10 * (*own)[1];
    }
    take_until(start + std::chrono::milliseconds(users * (*own)[1]));
}

// Counts a launch, and tells what strikes it.
inline std::string defect_of(const std::string& kernel, int card) {
    static long launches = 0;
    if (++launches == number("SIM_LATE")) std::ofstream{late_marker(card)};
    const Answer* defect = answer("defect", card);
    bool strikes = defect && (defect->values.size() < 2 || kernel.rfind(defect->values[1], 0) == 0);
    if (strikes && defect->values[0] == "lost") std::ofstream{lost_marker(card)};
    return strikes ? defect->values[0] : "";
}

// `words` is the length of the output's block.
inline void spoil(const std::string& defect, uint32_t* output, size_t words) {
    static bool has_flipped = false;
    if (defect == "flip" && !has_flipped) has_flipped = true, output[1000] ^= 1 << 3;
    if (defect == "stuck") output[1000] |= 1 << 5;
    if (defect == "alias") output[1000] = output[1000 + (1 << 16)];
    for (size_t n = 0; defect == "skew" && n < words; n++) output[n] ^= 1 << 23;
    if (defect == "crash") is_context_spoilt = true;
    while (defect == "hang") pause();
}

}  // namespace sim
#pragma GCC visibility pop
