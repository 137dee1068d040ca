// An NCCL and a cuBLASLt that load and then will not start, as those built for a newer CUDA do.

#include "script.hpp"

extern "C" int ncclCommInitAll(void**, int, const int*) {
    sim::log("refused: NCCL");
    return 1;
}

extern "C" int cublasLtCreate(void**) {
    sim::log("refused: cuBLASLt");
    return 1;
}
