// Reads that stay on the chip.

enum Level { L1, L2 };

// Volatile, so that a repeated load is not hoisted. `.cg` goes past L1.
template <Level CACHE> INLINE u32 load_sum(const Quad* from) {
    Quad v;
#if defined(__CUDA_ARCH__)
    if (CACHE == L1)
        asm volatile("ld.global.ca.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from));
    else
        asm volatile("ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(from));
#else
    v = *from;
#endif
    return v.x + v.y + v.z + v.w;
}

// Each block reads `steps` tiles, and wraps at the buffer's end. `count` is a whole number of tiles.
template <Level CACHE, int UNROLL> INLINE void reread(const Quad* first, u32* output, u64 count, u32 steps) {
    u32 tiles = count / (blockDim.x * UNROLL), sum = 0;
    // A block goes through all tiles before it meets one again. If it kept to a few, they would stay
    // in its L1 however large the buffer was.
    u32 tile = (u64)blockIdx.x * steps % tiles;
#pragma unroll 1
    for (u32 step = 0; step < steps; step++) {
        const Quad* at = first + (u64)tile * blockDim.x * UNROLL + threadIdx.x;
#pragma unroll
        for (int n = 0; n < UNROLL; n++) sum += load_sum<CACHE>(at + n * blockDim.x);
        if (++tile == tiles) tile = 0;
    }
    output[thread_index()] = sum;
}

KERNEL(reread_l1_x4) { reread<L1, 4>(first, (u32*)output, count, (u32)argument); }
KERNEL(reread_l1_x8) { reread<L1, 8>(first, (u32*)output, count, (u32)argument); }
KERNEL(reread_l2_x1) { reread<L2, 1>(first, (u32*)output, count, (u32)argument); }
KERNEL(reread_l2_x4) { reread<L2, 4>(first, (u32*)output, count, (u32)argument); }
KERNEL(reread_l2_x8) { reread<L2, 8>(first, (u32*)output, count, (u32)argument); }

// Blocks of 256. Each reads its own copy of the first 16 KiB `argument` times.
KERNEL(reread_shared) {
    __shared__ Quad tile[1024];
    for (u32 n = threadIdx.x; n < 1024; n += 256) tile[n] = first[n];
    __syncthreads();
    u32 sum = 0;
#pragma unroll 4
    for (u32 step = 0; step < (u32)argument; step++) {
#pragma unroll
        for (int n = 0; n < 4; n++) {
            Quad v;
#if defined(__CUDA_ARCH__)
            u32 at = __cvta_generic_to_shared(tile + threadIdx.x);
            asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "r"(at + n * 4096));
#else
            // The place moves with the step, so that the load is not hoisted.
            v = tile[(threadIdx.x + step) % 256 + n * 256];
#endif
            sum += v.x + v.y + v.z + v.w;
        }
    }
    ((u32*)output)[thread_index()] = sum;
}
