#include "tensor/quantized/product.hpp"

#include "ingot/views.hpp"
#include "tensor/composite.hpp"
#include "tensor/quantized/scheme.hpp"

namespace ingot::quantized {
namespace {

/// So many products of -128 and -128 would overflow an I32.
constexpr std::int64_t overflowing_depth = std::int64_t{1} << 17;

bool has_scales_outside(const QuantizedParts& parts, int depth_axis) {
  if (bits_of(parts.scheme.format) != 8 || parts.scheme.zero_point) return false;
  const Shape& scales = parts.scales.shape();
  return scales[parts.order[depth_axis]] == 1 && broadcasts_to(scales, parts.shape);
}

// The scales are what a code of 1 would stand for.
Tensor scales_in_f32(const Call& call, const QuantizedParts& parts) {
  if (parts.scheme.scales != ScaleType::E8M0) return permute(cast(call, parts.scales, DType::F32), parts.order);
  const Shape& shape = parts.scales.shape();
  const Tensor ones = filled(call, shape, literal(1), DType::I8, parts.scales.device());
  const Scheme each{.granularity = per_block(1, 0), .scales = ScaleType::E8M0};
  return assembled(call, {each, shape, ones, parts.scales, {}, DType::F32, parts.order});
}

}  // namespace

std::optional<Tensor> product_of_codes(const Call& call, const Tensor& left, const Tensor& right, const Shape& shape) {
  const QuantizedParts a = parts(left), b = parts(right);
  const bool is_integer = a.scheme.format == Format::I8;
  if (a.scheme.format != b.scheme.format || !has_scales_outside(a, -1) || !has_scales_outside(b, -2) ||
      (is_integer && left.shape()[-1] >= overflowing_depth)) {
    return std::nullopt;
  }
  const Composite same(call);
  const Tensor rows = permute(a.values, a.order), columns = permute(b.values, b.order);
  const Tensor sums =
      call.record({.op = ir::Op::Matmul, .dtype = is_integer ? DType::I32 : DType::F32, .shape = shape}, rows, columns);
  const Tensor by_row = cast(call, sums, DType::F32) * scales_in_f32(call, a);
  return by_row * scales_in_f32(call, b);
}

}  // namespace ingot::quantized
