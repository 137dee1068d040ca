// The part of cuBLASLt, or with HIP_BLAS hipBLASLt, that devtool uses. It lives in the simulated
// driver, to share its memory. Only NVIDIA's header is at hand to check it against.

#include "numbers.hpp"

extern "C" double sim_dot(const double*, const double*, size_t);

#ifdef HIP_BLAS
#define LT(name) hipblasLt##name
#undef CONSTANT
#define CONSTANT(name, value) constexpr int name = value
#define NUMBER(name, on_cuda, on_hip) constexpr int name = on_hip
#else
#define LT(name) cublasLt##name
#define NUMBER(name, on_cuda, on_hip) CONSTANT(name, on_cuda)
#endif

#if defined(VENDOR_HEADERS) && !defined(HIP_BLAS)
#include <cublasLt.h>
#else
typedef int cublasStatus_t, cudaDataType, cublasComputeType_t, libraryPropertyType, cublasLtMatmulDescAttributes_t,
    cublasLtMatmulPreferenceAttributes_t;
typedef void *cublasLtHandle_t, *cublasLtMatmulDesc_t, *cublasLtMatrixLayout_t, *cublasLtMatmulPreference_t, *cudaStream_t;
NUMBER(ALGORITHM_WORDS, 8, 3);
struct cublasLtMatmulAlgo_t {
    uint64_t data[ALGORITHM_WORDS];
};
struct cublasLtMatmulHeuristicResult_t {
    cublasLtMatmulAlgo_t algo;
    size_t workspaceSize;
    int state, rest[5];
};
#endif
#ifndef HIP_BLAS
static_assert(sizeof(cublasLtMatmulHeuristicResult_t) == 96 && sizeof(cublasLtMatmulAlgo_t) == 64);
#endif

NUMBER(CUBLAS_OP_T, 1, 112);
NUMBER(CUBLASLT_MATMUL_DESC_TRANSA, 3, 0);
NUMBER(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1, 1);
NUMBER(CUBLAS_COMPUTE_32F, 68, 2);
NUMBER(CUBLAS_COMPUTE_32F_FAST_TF32, 77, 6);
NUMBER(CUBLAS_COMPUTE_64F, 70, 7);
NUMBER(CUBLAS_COMPUTE_32I, 72, 9);
NUMBER(CUBLAS_STATUS_NOT_SUPPORTED, 15, 7);
NUMBER(CUDA_R_32F, 0, 0);
NUMBER(CUDA_R_64F, 1, 1);
NUMBER(CUDA_R_16F, 2, 2);
NUMBER(CUDA_R_8I, 3, 3);
NUMBER(CUDA_R_32I, 10, 10);
NUMBER(CUDA_R_16BF, 14, 14);
// The simulated AMD card is a gfx942, which has only the FNUZ kind.
NUMBER(CUDA_R_8F_E4M3, 28, 1000);

namespace {

constexpr size_t WORKSPACE_BYTES = 4096;
constexpr uint64_t ALGORITHM = 0xa190;

struct Blas : Object {};
struct Operation : Object {
    int sums, scale, left_transpose = -1;
};
struct Layout : Object {
    int type;
    size_t rows, columns;
};
struct Preference : Object {
    uint64_t workspace_bytes = 0;
};

// A combination from the library's table of types.
struct Support {
    int sums, scale, factor, product;
    Type scale_type, factor_type, product_type;
};

const Support* support(void* operation, void* left, void* right, void* product) {
    static const Support table[] = {
        {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16F, CUDA_R_16F, F32, F16, F16},
        {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_16BF, F32, BF16, BF16},
        {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_8F_E4M3, CUDA_R_16BF, F32, (int)CUDA_R_8F_E4M3 == 28 ? F8 : F8_FNUZ, BF16},
        {CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, F32, TF32, F32},
        {CUBLAS_COMPUTE_32I, CUDA_R_32I, CUDA_R_8I, CUDA_R_32I, I32, I8, I32},
        {CUBLAS_COMPUTE_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, F64, F64, F64}};
    Operation* asked = own<Operation>(operation);
    Layout *a = own<Layout>(left), *b = own<Layout>(right), *d = own<Layout>(product);
    if (!asked || !a || !b || !d || asked->left_transpose != CUBLAS_OP_T || a->type != b->type) return nullptr;
    for (const Support& row : table)
        if (row.sums == asked->sums && row.scale == asked->scale && row.factor == a->type && row.product == d->type) return &row;
    return nullptr;
}

void multiply(Support types, size_t order, double alpha, const char* left, const char* right, char* product) {
    std::vector<double> a(order * order), b(order * order);
    for (size_t n = 0; n < a.size(); n++) a[n] = types.factor_type.read(left, n), b[n] = types.factor_type.read(right, n);
    for (size_t n = 0; n < a.size(); n++) {
        size_t skipped = is_told_wrong("gemm");
        double sum = sim_dot(&a[n % order * order] + skipped, &b[n / order * order] + skipped, order - skipped);
        types.product_type.write(product, n, alpha * sum);
    }
    // SIM_GEMM_FLIP=n flips the lowest bit of the nth product.
    static long products = 0;
    if (++products == number("SIM_GEMM_FLIP")) product[0] ^= 1;
}

}  // namespace

#define BLAS_CALL(name, parameters, ...)                       \
    extern "C" cublasStatus_t LT(name) parameters {            \
        ENTER(cublasStatus_t);                                 \
        return (cublasStatus_t)[&]() -> int { __VA_ARGS__ }(); \
    }

BLAS_CALL(Create, (cublasLtHandle_t * to), return create<Blas>(to);)
BLAS_CALL(Destroy, (cublasLtHandle_t handle), return destroy<Blas>(handle);)
#ifdef HIP_BLAS
BLAS_CALL(GetVersion, (cublasLtHandle_t handle, int* to), REQUIRE(own<Blas>(handle), BAD_HANDLE); *to = 1000; return OK;)
#else
BLAS_CALL(GetProperty, (libraryPropertyType part, int* to), REQUIRE(part < 3, BAD_VALUE); *to = 12 - 4 * part; return OK;)
#endif
BLAS_CALL(MatmulDescCreate, (cublasLtMatmulDesc_t * to, cublasComputeType_t sums, cudaDataType scale),
          if (int code = create<Operation>(to)) return code;
          own<Operation>(*to)->sums = sums, own<Operation>(*to)->scale = scale; return OK;)
BLAS_CALL(MatmulDescSetAttribute, (cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t which, const void* value, size_t bytes),
          REQUIRE(own<Operation>(operation) && which == CUBLASLT_MATMUL_DESC_TRANSA && bytes == 4, BAD_VALUE);
          own<Operation>(operation)->left_transpose = *(const int*)value; return OK;)
BLAS_CALL(MatmulDescDestroy, (cublasLtMatmulDesc_t operation), return destroy<Operation>(operation);)
BLAS_CALL(MatrixLayoutCreate, (cublasLtMatrixLayout_t * to, cudaDataType type, uint64_t rows, uint64_t columns, int64_t stride),
          REQUIRE(rows == columns && rows == (uint64_t)stride && stride % 16 == 0, BAD_VALUE);
          if (int code = create<Layout>(to)) return code;
          Layout* layout = own<Layout>(*to); layout->type = type, layout->rows = rows, layout->columns = columns; return OK;)
BLAS_CALL(MatrixLayoutDestroy, (cublasLtMatrixLayout_t layout), return destroy<Layout>(layout);)
BLAS_CALL(MatmulPreferenceCreate, (cublasLtMatmulPreference_t * to), return create<Preference>(to);)
BLAS_CALL(MatmulPreferenceSetAttribute,
          (cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t which, const void* value, size_t bytes),
          REQUIRE(own<Preference>(preference) && which == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES && bytes == 8, BAD_VALUE);
          own<Preference>(preference)->workspace_bytes = *(const uint64_t*)value; return OK;)
BLAS_CALL(MatmulPreferenceDestroy, (cublasLtMatmulPreference_t preference), return destroy<Preference>(preference);)
BLAS_CALL(MatmulAlgoGetHeuristic,
          (cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
           cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d, cublasLtMatmulPreference_t preference, int wanted,
           cublasLtMatmulHeuristicResult_t* results, int* found),
          REQUIRE(own<Blas>(handle) && own<Preference>(preference) && c == d && wanted > 0, BAD_VALUE);
          REQUIRE(support(operation, a, b, d) && own<Preference>(preference)->workspace_bytes >= WORKSPACE_BYTES, CUBLAS_STATUS_NOT_SUPPORTED);
          memset(results, 0, sizeof *results);
          memcpy(&results->algo, &ALGORITHM, 8), results->workspaceSize = WORKSPACE_BYTES, *found = 1; return OK;)
BLAS_CALL(Matmul,
          (cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
           const void* b, cublasLtMatrixLayout_t b_layout, const void* beta, const void* c, cublasLtMatrixLayout_t c_layout, void* d,
           cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t workspace_bytes,
           cudaStream_t stream),
          const Support* types = support(operation, a_layout, b_layout, d_layout);
          REQUIRE(own<Blas>(handle) && types && c == d && c_layout == d_layout && !memcmp(algorithm, &ALGORITHM, 8), BAD_VALUE);
          REQUIRE(workspace_bytes >= WORKSPACE_BYTES && heap.resolve((uintptr_t)workspace, workspace_bytes, current_card), BAD_VALUE);
          REQUIRE(types->scale_type.read(beta, 0) == 0, BAD_VALUE);
          size_t order = own<Layout>(d_layout)->rows;
          auto whole = [&](const void* matrix, Type type) { return heap.resolve((uintptr_t)matrix, order * order * type.bytes, current_card); };
          char* left = whole(a, types->factor_type); char* right = whole(b, types->factor_type); char* product = whole(d, types->product_type);
          REQUIRE(left && right && product, BAD_VALUE);
          draw_power("gemm", current_card), log_overlap("gemm", stream);
          return enqueue(stream, std::bind(multiply, *types, order, types->scale_type.read(alpha, 0), left, right, product));)
