// Filling and checking memory on the card. src/device/pattern.rs defines the formulas.

enum Formula { FLOATS, TRIADS, WRITTEN, BITS, INVERTED_BITS };

INLINE u32 scramble(u32 word) {
    word = (word ^ word >> 16) * 0x7FEB352Du;
    word = (word ^ word >> 15) * 0x846CA68Bu;
    return word ^ word >> 16;
}

INLINE u32 random_bits(u64 index, u32 seed) { return scramble(index % 4096) ^ scramble(scramble(seed) ^ (u32)(index / 4096)); }

INLINE u32 float_bits(u64 index, u32 seed) { return (random_bits(index, seed) & 0x87FFFFFFu) | 0x38000000u; }

// Only a check meets what `triad` and `write` store, so `fill` has no code for those.
template <bool CHECKS> INLINE u32 pattern_word(u32 formula, u64 index, u32 seed) {
    if (formula == FLOATS) return float_bits(index, seed);
    if (!CHECKS || formula >= BITS) return random_bits(index, seed) ^ (formula == BITS ? 0u : ~0u);
    if (formula == TRIADS)
        return __float_as_uint(__uint_as_float(float_bits(index, seed)) + 2.0f * __uint_as_float(float_bits(index, seed + 1)));
    u32 mixed = ((u32)index + seed) * 0x9E3779B1u;
    return mixed ^ mixed >> 15;
}

template <bool CHECKS> INLINE Quad pattern_quad(u32 formula, u64 at, u32 seed) {
    return Quad{pattern_word<CHECKS>(formula, 4 * at, seed), pattern_word<CHECKS>(formula, 4 * at + 1, seed),
                pattern_word<CHECKS>(formula, 4 * at + 2, seed), pattern_word<CHECKS>(formula, 4 * at + 3, seed)};
}

#define EACH_QUAD(at) for (u64 at = thread_index(); at < count; at += (u64)gridDim.x * blockDim.x)

KERNEL(fill) {
#pragma unroll 1
    EACH_QUAD(at) output[at] = pattern_quad<false>(multiplier, at, (u32)argument);
}

// `tally` is as the output: quads seen, wrong words, the first wrong quad, wrong bits.
INLINE void compare(Quad& tally, u64 at, u32 found, u32 wanted, u32 tolerance) {
    if (found - wanted + tolerance <= 2 * tolerance) return;
    if (tally.y++ == 0) tally.z = (u32)at;
    tally.w |= found ^ wanted;
}

KERNEL(check) {
    Quad tally = {0, 0, 0, 0};
#pragma unroll 1
    EACH_QUAD(at) {
        Quad found = first[at], wanted = pattern_quad<true>(multiplier, at, (u32)argument);
        tally.x++;
        compare(tally, at, found.x, wanted.x, addend);
        compare(tally, at, found.y, wanted.y, addend);
        compare(tally, at, found.z, wanted.z, addend);
        compare(tally, at, found.w, wanted.w, addend);
    }
    output[thread_index()] = tally;
}
