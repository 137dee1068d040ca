// The matrix units' own rate on AMD cards: MFMA on CDNA, and WMMA from RDNA 3 on.
//
// The inputs, the names and the launch shape are those of tensor.cu's mma.sync kernels: a block of
// 128 threads holds 64 x 32 of the product, so four blocks make one copy.

const int ROWS = 64, COLUMNS = 128, ROW_BYTES = 256, SIDE = 16;

// An instruction makes 16 x 16 sums. Its lanes come in groups of 16, and lane n of a group has row n
// of A, and column n of B and of the sums. PARTS groups share out a row's slice between them.
#if defined(__GFX9__)
const int WAVE = 64, PARTS = 4;
#elif defined(__GFX11__)
const int WAVE = 32, PARTS = 1;
#else
const int WAVE = 32, PARTS = 2;
#endif
const int GROUPS = WAVE / SIDE, SUMS = SIDE / GROUPS;

template <typename T, int COUNT> using Vector = T __attribute__((ext_vector_type(COUNT)));

// The row of a tile that a group's nth sum belongs to.
template <typename Sum> INLINE u32 row_of(u32 group, int nth) {
    bool alternates = PARTS == 1 || sizeof(Sum) == 8;
    return alternates ? nth * GROUPS + group : group * SUMS + nth;
}

INLINE u32 stored(float sum) { return __float_as_uint(sum); }
INLINE u32 stored(double sum) { return __float_as_uint((float)sum); }
INLINE u32 stored(int sum) { return sum; }

// A and B are cut up alike, so the order of the elements within a slice does not matter.
template <typename Type> INLINE void by_waves(const Quad* left, const Quad* right, u32* output, u32 rounds) {
    typedef typename Type::Factor Factor;
    typedef typename Type::Sum Sum;
    const int ROW_FACTORS = ROW_BYTES / sizeof(Factor), SLICES = ROW_FACTORS / PARTS, DOWN = WAVE / 32, ACROSS = 2;
    u32 member = threadIdx.x % SIDE, group = threadIdx.x % WAVE / SIDE;
    u32 top = threadIdx.x / WAVE * DOWN * SIDE, column = blockIdx.x % 4 * ACROSS * SIDE + member;
    Factor a[DOWN][SLICES], b[ACROSS][SLICES];
#pragma unroll
    for (int slice = 0; slice < SLICES; slice++) {
        u32 place = slice * PARTS + group % PARTS;
#pragma unroll
        for (int n = 0; n < DOWN; n++) a[n][slice] = ((const Factor*)left)[(top + n * SIDE + member) * ROW_FACTORS + place];
#pragma unroll
        for (int n = 0; n < ACROSS; n++) b[n][slice] = ((const Factor*)right)[(column + n * SIDE) * ROW_FACTORS + place];
    }
    Vector<Sum, SUMS> sums[DOWN * ACROSS] = {};
#pragma unroll 1
    for (u32 round = 0; round < rounds; round++) {
#pragma unroll
        for (int slice = 0; slice < SLICES; slice++) {
#pragma unroll
            for (int n = 0; n < DOWN * ACROSS; n++) sums[n] = Type::multiply(a[n / ACROSS][slice], b[n % ACROSS][slice], sums[n]);
        }
    }
    u32* product = output + blockIdx.x / 4 * ROWS * COLUMNS;
#pragma unroll
    for (int n = 0; n < DOWN * ACROSS; n++) {
#pragma unroll
        for (int nth = 0; nth < SUMS; nth++) {
            u32 row = top + n / ACROSS * SIDE + row_of<Sum>(group, nth);
            product[row * COLUMNS + column + n % ACROSS * SIDE] = stored(sums[n][nth] * Type::SCALE);
        }
    }
}

#define WAVE_KERNEL(name, FactorType, SumType, scale, call)                                                 \
    struct name##_type {                                                                                    \
        typedef FactorType Factor;                                                                          \
        typedef SumType Sum;                                                                                \
        static const int SCALE = scale;                                                                     \
        INLINE Vector<Sum, SUMS> multiply(Factor a, Factor b, Vector<Sum, SUMS> sums) { return call; }      \
    };                                                                                                      \
    extern "C" __global__ void __launch_bounds__(128)                                                       \
        name(const Quad* __restrict__ first, const Quad* __restrict__ second, Quad* __restrict__ output,    \
             u64 count, u64 argument, u32 multiplier, u32 addend) {                                         \
        by_waves<name##_type>(first, second, (u32*)output, (u32)argument);                                  \
    }

#define MFMA(form) __builtin_amdgcn_mfma_##form(a, b, sums, 0, 0, 0)
#define WMMA(form) __builtin_amdgcn_wmma_##form(a, b, sums)
// Both inputs are signed, and the sums wrap.
#define SIGNED_WMMA(form) __builtin_amdgcn_wmma_##form(true, a, true, b, sums, false)

// A lane's part of a slice has this many 16-bit numbers.
typedef Vector<_Float16, SIDE / PARTS> Halves;
typedef Vector<short, SIDE / PARTS> Shorts;

#if defined(__GFX9__)
WAVE_KERNEL(warp_f16, Halves, float, 1, MFMA(f32_16x16x16f16))
#endif

#if defined(__gfx908__)
typedef Vector<short, 2> TwoShorts;
WAVE_KERNEL(warp_bf16, TwoShorts, float, 1, MFMA(f32_16x16x8bf16))
#elif defined(__GFX9__)
WAVE_KERNEL(warp_bf16, Shorts, float, 1, MFMA(f32_16x16x16bf16_1k))
WAVE_KERNEL(warp_f64, double, double, 1, MFMA(f64_16x16x4f64))
#endif

#if defined(__gfx908__) || defined(__gfx90a__)
WAVE_KERNEL(warp_i8, int, int, 1, MFMA(i32_16x16x16i8))
#elif defined(__GFX9__)
WAVE_KERNEL(warp_i8, long long, int, 1, MFMA(i32_16x16x32_i8))
#endif

#if defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__)
typedef Vector<float, 2> TwoFloats;
WAVE_KERNEL(warp_tf32, TwoFloats, float, 1, MFMA(f32_16x16x8_xf32))
// This card's f8 has an exponent bias that is one higher, so it reads each input as half its value.
WAVE_KERNEL(warp_f8, long long, float, 4, MFMA(f32_16x16x32_fp8_fp8))
#elif defined(__gfx950__)
WAVE_KERNEL(warp_f8, long long, float, 1, MFMA(f32_16x16x32_fp8_fp8))
#elif defined(__GFX11__)
typedef Vector<int, 4> Bytes;
WAVE_KERNEL(warp_f16, Halves, float, 1, WMMA(f32_16x16x16_f16_w32))
WAVE_KERNEL(warp_bf16, Shorts, float, 1, WMMA(f32_16x16x16_bf16_w32))
WAVE_KERNEL(warp_i8, Bytes, int, 1, SIGNED_WMMA(i32_16x16x16_iu8_w32))
#elif defined(__GFX12__)
typedef Vector<int, 2> Bytes;
WAVE_KERNEL(warp_f16, Halves, float, 1, WMMA(f32_16x16x16_f16_w32_gfx12))
WAVE_KERNEL(warp_bf16, Shorts, float, 1, WMMA(f32_16x16x16_bf16_w32_gfx12))
WAVE_KERNEL(warp_f8, Bytes, float, 1, WMMA(f32_16x16x16_fp8_fp8_w32_gfx12))
WAVE_KERNEL(warp_i8, Bytes, int, 1, SIGNED_WMMA(i32_16x16x16_iu8_w32_gfx12))
#endif
