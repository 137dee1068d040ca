// What each thread does by itself.

#include <cmath>

#include "block.hpp"
#include "instructions.hpp"

namespace ptx {
namespace {

using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using f16 = _Float16;

// Each of these makes an instruction from a function of one thread's inputs, which have these types.

template <class A, class Function> Instruction unary(Function function) {
    return {2, [=](Block& block, const Operands& operands) {
                for (int t : block.active) block.set(operands[0], t, function(block.get<A>(operands[1], t)));
            }};
}

template <class A, class B = A, class Function> Instruction binary(Function function) {
    return {3, [=](Block& block, const Operands& operands) {
                for (int t : block.active)
                    block.set(operands[0], t, function(block.get<A>(operands[1], t), block.get<B>(operands[2], t)));
            }};
}

template <class A, class C = A, class Function> Instruction ternary(Function function) {
    return {4, [=](Block& block, const Operands& operands) {
                for (int t : block.active) {
                    A a = block.get<A>(operands[1], t);
                    A b = block.get<A>(operands[2], t);
                    block.set(operands[0], t, function(a, b, block.get<C>(operands[3], t)));
                }
            }};
}

// Signed sums and products wrap, so they have the same bits as unsigned ones.
template <class T> void add_integers(InstructionSet& set) {
    constexpr u32 WIDTH = 8 * sizeof(T);
    const std::string width = std::to_string(WIDTH);
    set["add.s" + width] = binary<T>([](T a, T b) { return a + b; });
    set["sub.s" + width] = binary<T>([](T a, T b) { return a - b; });
    set["mul.lo.s" + width] = binary<T>([](T a, T b) { return a * b; });
    set["mad.lo.s" + width] = ternary<T>([](T a, T b, T c) { return a * b + c; });
    set["div.u" + width] = binary<T>([](T a, T b) { return b ? a / b : throw Fault("division by zero"); });
    set["rem.u" + width] = binary<T>([](T a, T b) { return b ? a % b : throw Fault("division by zero"); });
    set["and.b" + width] = binary<T>([](T a, T b) { return a & b; });
    set["or.b" + width] = binary<T>([](T a, T b) { return a | b; });
    set["xor.b" + width] = binary<T>([](T a, T b) { return a ^ b; });
    set["shl.b" + width] = binary<T, u32>([](T a, u32 places) { return places < WIDTH ? a << places : 0; });
    set["shr.u" + width] = binary<T, u32>([](T a, u32 places) { return places < WIDTH ? a >> places : 0; });
    set["selp.b" + width] = ternary<T, bool>([](T a, T b, bool takes_a) { return takes_a ? a : b; });
    set["setp.eq.s" + width] = binary<T>([](T a, T b) { return a == b; });
    set["setp.ne.s" + width] = binary<T>([](T a, T b) { return a != b; });
    set["setp.lt.u" + width] = binary<T>([](T a, T b) { return a < b; });
    set["setp.le.u" + width] = binary<T>([](T a, T b) { return a <= b; });
    set["setp.gt.u" + width] = binary<T>([](T a, T b) { return a > b; });
    set["setp.ge.u" + width] = binary<T>([](T a, T b) { return a >= b; });
}

// bfi result, field, base, position, length
void insert_bits(Block& block, const Operands& operands) {
    for (int t : block.active) {
        u32 position = block.get<u32>(operands[3], t);
        u32 length = block.get<u32>(operands[4], t);
        require(position < 32 && length < 32, "unknown form of bfi");
        u32 mask = ((1u << length) - 1) << position;
        u32 field = block.get<u32>(operands[1], t) << position;
        block.set(operands[0], t, (block.get<u32>(operands[2], t) & ~mask) | (field & mask));
    }
}

struct HalfPair {
    f16 low, high;
};

// A double holds the exact result, so it is rounded only once.
f16 multiply_add(f16 a, f16 b, f16 c) {
    double exact = double(float(a)) * float(b) + float(c);
    // The host rounds a float to f16 far more quickly than a double.
    return float(exact) == exact ? f16(float(exact)) : f16(exact);
}

void add_floats(InstructionSet& set) {
    set["mul.f32"] = binary<float>([](float a, float b) { return a * b; });
    set["fma.rn.f32"] = ternary<float>([](float a, float b, float c) { return std::fma(a, b, c); });
    set["fma.rn.f64"] = ternary<double>([](double a, double b, double c) { return std::fma(a, b, c); });
    set["fma.rn.f16x2"] = ternary<HalfPair>([](HalfPair a, HalfPair b, HalfPair c) {
        return HalfPair{multiply_add(a.low, b.low, c.low), multiply_add(a.high, b.high, c.high)};
    });
}

// Cuts off any fraction. Values out of range are clamped, and NaN becomes 0.
u32 saturate(double value) {
    if (value >= UINT32_MAX) return UINT32_MAX;
    return value > 0 ? u32(value) : 0;
}

void add_conversions(InstructionSet& set) {
    set["cvt.u16.u32"] = unary<u32>([](u32 a) { return u16(a); });
    set["cvt.u32.u64"] = unary<u64>([](u64 a) { return u32(a); });
    set["cvt.u64.u32"] = unary<u32>([](u32 a) { return u64(a); });
    set["cvt.rn.f16.u32"] = unary<u32>([](u32 a) { return f16(double(a)); });
    set["cvt.rn.f32.u32"] = unary<u32>([](u32 a) { return float(a); });
    set["cvt.rn.f64.u32"] = unary<u32>([](u32 a) { return double(a); });
    set["cvt.rn.f32.f64"] = unary<double>([](double a) { return float(a); });
    set["cvt.rni.u32.f16"] = unary<f16>([](f16 a) { return saturate(std::nearbyint(float(a))); });
    set["cvt.rzi.u32.f32"] = unary<float>(saturate);
    set["cvt.rzi.u32.f64"] = unary<double>(saturate);
    set["cvta.to.global.u64"] = unary<u64>([](u64 a) { return a; });
}

// A source in braces is joined, with its first part in the low bits.
Instruction move(size_t bytes) {
    return {2, [=](Block& block, const Operands& operands) {
                const std::vector<int>& parts = operands[1].slots;
                require(operands[0].slots.size() == 1, "unknown form of mov");
                size_t part_bytes = bytes / parts.size();
                for (int t : block.active) {
                    char joined[8] = {};
                    for (size_t n = 0; n < parts.size(); n++) memcpy(joined + n * part_bytes, &block.bits(parts[n], t), part_bytes);
                    memcpy(&block.bits(operands[0].slots[0], t), joined, sizeof joined);
                }
            }};
}

u64 address_of(Block& block, const Operand& operand, int thread) { return block.get<u64>(operand, thread) + operand.offset; }

// It moves `count` values of type T.
template <class T> Instruction load(Space space, size_t count) {
    return {2, [=](Block& block, const Operands& operands) {
                require(operands[0].slots.size() == count, "wrong number of registers");
                for (int t : block.active) {
                    u64 address = address_of(block, operands[1], t);
                    const T* values = (const T*)block.memory(space, address, count * sizeof(T));
                    for (size_t n = 0; n < count; n++) block.bits(operands[0].slots[n], t) = values[n];
                    if (space != Space::GLOBAL) continue;
                    block.reach.start = std::min(block.reach.start, address);
                    block.reach.end = std::max(block.reach.end, address + count * sizeof(T));
                }
            }};
}

// It moves `count` words.
Instruction store(Space space, size_t count) {
    return {2, [=](Block& block, const Operands& operands) {
                require(operands[1].slots.size() == count, "wrong number of registers");
                for (int t : block.active) {
                    u32* words = (u32*)block.memory(space, address_of(block, operands[0], t), count * sizeof(u32));
                    for (size_t n = 0; n < count; n++) words[n] = block.bits(operands[1].slots[n], t);
                }
                if (space == Space::SHARED) block.products.needs_proxy_fence = true;
            }};
}

// The hints .nc, .ca, .cg and .cs only choose a cache, and there is none here.
void add_moves(InstructionSet& set) {
    for (std::string type : {"b32", "u32", "f32"}) set["mov." + type] = move(4);
    for (std::string type : {"b64", "u64", "f64"}) set["mov." + type] = move(8);
    set["ld.param.u32"] = load<u32>(Space::PARAMETER, 1);
    set["ld.param.u64"] = load<u64>(Space::PARAMETER, 1);
    set["ld.param.f64"] = load<u64>(Space::PARAMETER, 1);
    for (std::string hint : {"", ".nc", ".ca", ".cg", ".cs"}) {
        set["ld.global" + hint + ".u32"] = load<u32>(Space::GLOBAL, 1);
        set["ld.global" + hint + ".v4.u32"] = load<u32>(Space::GLOBAL, 4);
    }
    for (std::string type : {"u32", "f32"}) {
        set["st.global." + type] = store(Space::GLOBAL, 1);
        set["st.global.v4." + type] = store(Space::GLOBAL, 4);
    }
    set["st.global.cs.v4.u32"] = store(Space::GLOBAL, 4);
    set["ld.shared.u32"] = load<u32>(Space::SHARED, 1);
    set["ld.volatile.shared.v4.u32"] = load<u32>(Space::SHARED, 4);
    set["st.shared.v4.u32"] = store(Space::SHARED, 4);
}

}  // namespace

void add_thread_instructions(InstructionSet& set) {
    add_integers<u32>(set);
    add_integers<u64>(set);
    set["mul.wide.u32"] = binary<u32>([](u32 a, u32 b) { return u64(a) * b; });
    set["bfi.b32"] = {5, insert_bits};
    add_floats(set);
    add_conversions(set);
    add_moves(set);
}

}  // namespace ptx
