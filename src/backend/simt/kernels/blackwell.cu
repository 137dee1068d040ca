// The tensor cores' own rate on data-centre Blackwell, through tcgen05. The inputs are tensor.cu's.
//
// Only an instruction of 128 x 256 sums keeps the units busy with room to spare. So a block holds
// each input twice, and makes four copies of the product. It has 128 threads, and SHARED_QUADS of
// dynamic shared memory.

const u32 ROWS = 64, COLUMNS = 128, ROW_QUADS = 16, SLICES = 8;
const u32 M = 2 * ROWS, N = 2 * COLUMNS;

// After both inputs comes one quad, for the barrier and the address of the sums.
const u32 SHARED_QUADS = (M + N) * ROW_QUADS + 1;
extern __shared__ __attribute__((aligned(128))) Quad shared[];

// Unswizzled: the same quad of all rows lies together. Returns the descriptor of the first slice.
template <u32 HEIGHT> INLINE u64 share(Quad* to, const Quad* matrix) {
#pragma unroll 1
    for (u32 n = threadIdx.x; n < ROW_QUADS * HEIGHT; n += blockDim.x) to[n] = matrix[n % (HEIGHT / 2) * ROW_QUADS + n / HEIGHT];
    // In quads: the start, the step to a row's next quad, and the step to the next eight rows. Then the version.
    return (u32)__cvta_generic_to_shared(to) % (1 << 18) / 16 | (u64)HEIGHT << 16 | (u64)8 << 32 | (u64)1 << 46;
}

// Tensor memory needs a fence of its own on each side of a barrier.
INLINE void meet() {
    asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory");
    __syncthreads();
    asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory");
}

INLINE void wait_for_products(u32 barrier) {
    asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];" :: "r"(barrier) : "memory");
    for (u32 is_done = 0; !is_done;)
        asm volatile("{ .reg .pred done; mbarrier.try_wait.parity.shared::cta.b64 done, [%1], 0; selp.b32 %0, 1, 0, done; }"
                     : "=r"(is_done) : "r"(barrier) : "memory");
}

// A row of sums lies in one lane of tensor memory, and a warp reaches only its own 32 lanes.
INLINE void store_products(Quad* output, u32 sums) {
    u32 row = threadIdx.x;
#pragma unroll 1
    for (u32 column = 0; column < N; column += 8) {
        Quad low, high;
        asm volatile("tcgen05.ld.sync.aligned.32x32b.x8.b32 {%0, %1, %2, %3, %4, %5, %6, %7}, [%8];\n\t"
                     "tcgen05.wait::ld.sync.aligned;"
                     : "=r"(low.x), "=r"(low.y), "=r"(low.z), "=r"(low.w), "=r"(high.x), "=r"(high.y), "=r"(high.z), "=r"(high.w)
                     : "r"(sums + (row / 32 * 32 << 16) + column) : "memory");
        Quad* to = output + ((column / COLUMNS * M + row) * COLUMNS + column % COLUMNS) / 4;
        to[0] = low;
        to[1] = high;
    }
}

template <typename Type> INLINE void by_blocks(const Quad* left, const Quad* right, Quad* output, u32 rounds) {
    u64 a = share<M>(shared, left);
    u64 b = share<N>(shared + M * ROW_QUADS, right);
    Quad* last = shared + SHARED_QUADS - 1;
    u32 barrier = __cvta_generic_to_shared(last);
    if (threadIdx.x < 32) {
        asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], %1;" :: "r"(barrier + 8), "r"(N) : "memory");
        // The unit's other block may now take the other half of tensor memory.
        asm volatile("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;" ::: "memory");
    }
    if (threadIdx.x == 32) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(barrier) : "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    meet();
    u32 sums = last->z;
    if (threadIdx.x == 0) {
#pragma unroll 1
        for (u32 round = 0; round < rounds; round++) {
#pragma unroll
            for (u32 slice = 0; slice < SLICES; slice++) Type::multiply(sums, a + 2 * M * slice, b + 2 * N * slice, round | slice);
        }
        wait_for_products(barrier);
    }
    meet();
    store_products(output + blockIdx.x * (M * N / 4), sums);
    meet();
    if (threadIdx.x < 32) asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, %1;" :: "r"(sums), "r"(N) : "memory");
}

// The instruction's descriptor has the formats of the sums and of both inputs, and its sides.
#define BLOCK_KERNEL(name, kind, sum_format, format)                                                            \
    struct name##_type {                                                                                        \
        static const u32 FORM = sum_format << 4 | format << 7 | format << 10 | N / 8 << 17 | M / 16 << 24;      \
        INLINE void multiply(u32 sums, u64 a, u64 b, u32 adds) {                                                \
            asm volatile("{ .reg .pred adds; setp.ne.s32 adds, %4, 0; "                                         \
                         "tcgen05.mma.cta_group::1.kind::" kind " [%0], %1, %2, %3, adds; }"                    \
                         :: "r"(sums), "l"(a), "l"(b), "r"(FORM), "r"(adds) : "memory");                        \
        }                                                                                                       \
    };                                                                                                          \
    KERNEL(name) { by_blocks<name##_type>(first, second, output, (u32)argument); }

BLOCK_KERNEL(block_f16, "f16", 1, 0)
BLOCK_KERNEL(block_bf16, "f16", 1, 1)
BLOCK_KERNEL(block_tf32, "tf32", 1, 2)
BLOCK_KERNEL(block_f8, "f8f6f4", 1, 0)
#if HAS_I8
BLOCK_KERNEL(block_i8, "i8", 2, 1)
#endif
