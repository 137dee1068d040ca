// Takes the layouts from CuTe, the part of NVIDIA's CUTLASS that describes its matrix instructions.
// So a misreading of the PTX manual in devtool's kernels is not repeated here.

#include "layouts.hpp"

#include <cute/tensor.hpp>

#include <cute/arch/mma_sm100_desc.hpp>
#include <cute/arch/tmem_allocator_sm100.hpp>
#include <cute/atom/mma_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm80.hpp>
#include <cute/atom/mma_traits_sm89.hpp>
#include <cute/atom/mma_traits_sm90.hpp>
#include <cute/atom/mma_traits_sm90_gmma.hpp>

#include "program.hpp"

namespace ptx {
namespace {

// CuTe's layouts map a lane and the number of one of its values to a place.
template <class Layout> Fragments fragments(Layout layout) {
    Fragments places(cute::size<0>(layout));
    for (int lane = 0; lane < cute::size<0>(layout); lane++)
        for (int value = 0; value < cute::size<1>(layout); value++) places[lane].push_back(layout(lane, value));
    return places;
}

template <class Operation> MatrixForm group_form(sim::Type input, sim::Type sum) {
    using Traits = cute::MMA_Traits<Operation>;
    typename Traits::Shape_MNK shape;
    return {cute::size<0>(shape), cute::size<1>(shape), cute::size<2>(shape), input, sum,
            fragments(typename Traits::ALayout{}), {}, fragments(typename Traits::CLayout{})};
}

template <class Operation> MatrixForm warp_form(sim::Type input, sim::Type sum) {
    MatrixForm form = group_form<Operation>(input, sum);
    form.b = fragments(typename cute::MMA_Traits<Operation>::BLayout{});
    return form;
}

// CuTe gives the unswizzled K-major layout as ((8,n),2):((1,SBO),LBO), in units of 16 bytes.
uint64_t unswizzled_address(int start, int stride, int leading, int rows, int row, int half) {
    using cute::make_layout, cute::make_shape, cute::make_stride;
    auto layout = make_layout(make_shape(make_shape(8, rows / 8), 2), make_stride(make_stride(1, stride), leading));
    return 16 * (start + layout(row, half));
}

using BlockForms = std::map<std::pair<std::string, uint32_t>, BlockForm>;

template <class Input, class Sum> BlockForms::value_type block_entry(const char* kind, sim::Type input, sim::Type sum) {
    constexpr auto K = cute::UMMA::Major::K;
    constexpr int M = 128, N = 256;
    return {{kind, uint32_t(cute::UMMA::make_instr_desc<Input, Input, Sum, M, N, K, K>())}, {M, N, input, sum}};
}

}  // namespace

const std::map<std::string, MatrixForm>& matrix_forms() {
    using namespace cute;
    using sim::BF16, sim::F16, sim::F32, sim::F64, sim::F8, sim::I32, sim::I8, sim::TF32;
    constexpr auto K = GMMA::Major::K;
    const std::string mma = "mma.sync.aligned.";
    const std::string wgmma = "wgmma.mma_async.sync.aligned.";
    static const std::map<std::string, MatrixForm> forms = {
        {mma + "m16n8k8.row.col.f32.f16.f16.f32", warp_form<SM75_16x8x8_F32F16F16F32_TN>(F16, F32)},
        {mma + "m8n8k16.row.col.s32.s8.s8.s32", warp_form<SM75_8x8x16_S32S8S8S32_TN>(I8, I32)},
        {mma + "m16n8k16.row.col.f32.f16.f16.f32", warp_form<SM80_16x8x16_F32F16F16F32_TN>(F16, F32)},
        {mma + "m16n8k16.row.col.f32.bf16.bf16.f32", warp_form<SM80_16x8x16_F32BF16BF16F32_TN>(BF16, F32)},
        {mma + "m16n8k8.row.col.f32.tf32.tf32.f32", warp_form<SM80_16x8x8_F32TF32TF32F32_TN>(TF32, F32)},
        {mma + "m16n8k32.row.col.s32.s8.s8.s32", warp_form<SM80_16x8x32_S32S8S8S32_TN>(I8, I32)},
        {mma + "m8n8k4.row.col.f64.f64.f64.f64", warp_form<SM80_8x8x4_F64F64F64F64_TN>(F64, F64)},
        {mma + "m16n8k32.row.col.f32.e4m3.e4m3.f32", warp_form<SM89_16x8x32_F32E4M3E4M3F32_TN>(F8, F32)},
        {mma + "m16n8k4.row.col.f64.f64.f64.f64", warp_form<SM90_16x8x4_F64F64F64F64_TN>(F64, F64)},
        {wgmma + "m64n128k16.f32.f16.f16", group_form<SM90_64x128x16_F32F16F16_RS<K, K>>(F16, F32)},
        {wgmma + "m64n128k16.f32.bf16.bf16", group_form<SM90_64x128x16_F32BF16BF16_RS<K, K>>(BF16, F32)},
        {wgmma + "m64n128k8.f32.tf32.tf32", group_form<SM90_64x128x8_F32TF32TF32_RS_TN<>>(TF32, F32)},
        {wgmma + "m64n128k32.f32.e4m3.e4m3", group_form<SM90_64x128x32_F32E4M3E4M3_RS_TN<>>(F8, F32)},
        {wgmma + "m64n128k32.s32.s8.s8", group_form<SM90_64x128x32_S32S8S8_RS_TN>(I8, I32)},
    };
    return forms;
}

uint64_t address_in_b(uint64_t descriptor, int rows, int row, int half) {
    auto fields = cute::GmmaDescriptor(descriptor).bitfield;
    bool is_unswizzled = fields.layout_type_ == int(cute::GMMA::LayoutType::INTERLEAVE) && fields.base_offset_ == 0;
    require(is_unswizzled, "unknown layout of shared memory");
    return unswizzled_address(fields.start_address_, fields.stride_byte_offset_, fields.leading_byte_offset_, rows, row, half);
}

const BlockForm& block_form(const std::string& kind, uint32_t descriptor) {
    static const BlockForms forms = {
        block_entry<cute::half_t, float>("f16", sim::F16, sim::F32),
        block_entry<cute::bfloat16_t, float>("f16", sim::BF16, sim::F32),
        block_entry<cute::tfloat32_t, float>("tf32", sim::TF32, sim::F32),
        block_entry<cute::float_e4m3_t, float>("f8f6f4", sim::F8, sim::F32),
        block_entry<int8_t, int32_t>("i8", sim::I8, sim::I32),
    };
    auto found = forms.find({kind, descriptor});
    require(found != forms.end(), "unknown instruction descriptor");
    return found->second;
}

uint64_t address_in_factor(uint64_t descriptor, int rows, int row, int half) {
    cute::UMMA::SmemDescriptor given, plain;
    given.desc_ = descriptor;
    // These are all the fields that make_umma_desc sets to something for a layout without a swizzle.
    plain.version_ = 1;
    plain.layout_type_ = uint8_t(cute::UMMA::LayoutType::SWIZZLE_NONE);
    plain.start_address_ = given.start_address_;
    plain.stride_byte_offset_ = given.stride_byte_offset_;
    plain.leading_byte_offset_ = given.leading_byte_offset_;
    require(plain.desc_ == descriptor, "unknown layout of shared memory");
    return unswizzled_address(given.start_address_, given.stride_byte_offset_, given.leading_byte_offset_, rows, row, half);
}

uint32_t tensor_lane_stride() { return cute::TMEM::DP<uint32_t>::value; }

}  // namespace ptx
