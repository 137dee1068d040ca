// Takes the layouts from CuTe, the part of NVIDIA's CUTLASS that describes its matrix instructions.
// So a misreading of the PTX manual in devtool's kernels is not repeated here.

#include "layouts.hpp"

#include <cute/tensor.hpp>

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
    using cute::make_layout, cute::make_shape, cute::make_stride;
    auto fields = cute::GmmaDescriptor(descriptor).bitfield;
    bool is_unswizzled = fields.layout_type_ == int(cute::GMMA::LayoutType::INTERLEAVE) && fields.base_offset_ == 0;
    require(is_unswizzled, "unknown layout of shared memory");
    // make_gmma_desc gives the unswizzled K-major layout as ((8,n),2):((1,SBO),LBO), in units of 16 bytes.
    int stride = fields.stride_byte_offset_;
    int leading = fields.leading_byte_offset_;
    auto layout = make_layout(make_shape(make_shape(8, rows / 8), 2), make_stride(make_stride(1, stride), leading));
    return 16 * (fields.start_address_ + layout(row, half));
}

}  // namespace ptx
