// Min-max calibration, and rounding to codes.
#include <limits>

#include "ingot/gradients.hpp"
#include "ingot/reductions.hpp"
#include "ingot/views.hpp"
#include "tensor/composite.hpp"
#include "tensor/history.hpp"
#include "tensor/quantized/parts.hpp"
#include "tensor/quantized/scheme.hpp"

namespace ingot {
namespace quantized {
namespace {

using Kind = Granularity::Kind;
using enum DType;

constexpr int f32_fraction_bits = 23;

/// The greatest magnitude of a code, or with a zero point the greatest code.
double greatest_level(const Scheme& scheme) {
  switch (scheme.format) {
    case Format::F8E4M3: return 448;
    case Format::F8E5M2: return 57344;
    case Format::F4E2M1: return 6;
    default: return (1 << (bits_of(scheme.format) - (scheme.zero_point ? 0 : 1))) - 1;
  }
}

/// None of these is subnormal as an F32, which shaders would take for zero.
struct ScaleRange {
  double least, greatest;
};

ScaleRange range_of(ScaleType type) {
  switch (type) {
    case ScaleType::F16: return {0x1p-24, 65504};
    case ScaleType::BF16: return {0x1p-126, 0x1.fep127};
    case ScaleType::F8E4M3: return {0x1p-9, 448};
    case ScaleType::E8M0: return {0x1p-126, 0x1p127};
    default: return {0x1p-126, std::numeric_limits<float>::max()};
  }
}

struct Scales {
  Tensor stored, as_f32;
};

/// Rounds up, so that no element falls outside the codes. Where `needed` is not finite, the scale is NaN.
Scales rounded_scales(const Tensor& needed, const Scheme& scheme) {
  const auto [least, greatest] = range_of(scheme.scales);
  const Tensor bounded = where(isfinite(needed), clip(needed, literal(least), literal(greatest)),
                               literal(std::numeric_limits<double>::quiet_NaN()));
  if (scheme.scales == ScaleType::F32) return {bounded, bounded};
  if (scheme.scales == ScaleType::E8M0) {
    const Tensor raised = (bitcast(bounded, U32) + literal((1 << f32_fraction_bits) - 1)) >> literal(f32_fraction_bits);
    const Tensor exponent = where(isnan(bounded), literal(255), raised);
    return {astype(exponent, U8), bitcast(exponent << literal(f32_fraction_bits), F32)};
  }
  const DType dtype = scales_type(scheme), word = ir::is_half(dtype) ? U16 : U8;
  const Tensor nearest = astype(bounded, dtype);
  const Tensor stored = bitcast(bitcast(nearest, word) + astype(astype(nearest, F32) < bounded, word), dtype);
  return {stored, astype(stored, F32)};
}

// The magnitudes are 0.5 apart up to 2, then 1 apart up to 4, and then comes 6. Ties go to the even code.
Tensor fp4_codes(const Tensor& level) {
  const Tensor size = abs(level);
  const Tensor large = where(size < literal(4), round(size) + literal(2), round(size * literal(0.5)) + literal(4));
  const Tensor magnitude = astype(where(size < literal(2), round(size * literal(2)), large), U32);
  return magnitude | (astype(signbit(level), U32) << literal(3));
}

/// Fills in the parts, given the F32 elements with each scale's along the last axis.
void encode(const Call& call, const Tensor& groups, QuantizedParts& parts) {
  const Scheme& scheme = parts.scheme;
  const int bits = bits_of(scheme.format);
  const Number top = literal(greatest_level(scheme));
  const Shape of_scales = scales_shape(scheme, parts.shape);
  Tensor codes;
  if (scheme.zero_point) {
    const Tensor low = minimum(min(groups, {-1}, keepdims), literal(0));
    const Tensor high = maximum(max(groups, {-1}, keepdims), literal(0));
    const auto [stored, scale] = rounded_scales(high / top - low / top, scheme);
    const Tensor zero = minimum(round(-low / scale), top);
    codes = clip(round(groups / scale) + zero, literal(0), top);
    parts.scales = reshape(stored, of_scales);
    parts.zero_points = reshape(astype(zero, U8), of_scales);
  } else {
    const auto [stored, scale] = rounded_scales(max(abs(groups), {-1}, keepdims) / top, scheme);
    codes = clip(groups / scale, literal(-greatest_level(scheme)), top);
    if (is_integer(scheme.format)) codes = bits == 8 ? round(codes) : round(codes) + literal(1 << (bits - 1));
    if (scheme.format == Format::F4E2M1) codes = fp4_codes(codes);
    parts.scales = reshape(stored, of_scales);
  }
  codes = reshape(astype(codes, values_type(scheme)), parts.shape);
  parts.values = bits == 8 ? codes : joined(call, codes, bits);
}

/// The elements of a scale are stored side by side, which is also how a product reads a weight fastest.
Dims stored_axes(const Granularity& granularity, int rank) {
  const int moved_to = granularity.kind == Kind::Block ? rank - 1 : 0;
  return spliced(spliced(axes_in_order(rank), granularity.axis, 1, {}), moved_to, 0, granularity.axis);
}

Tensor with_history_through(Tensor result, const Tensor& x, const Call& call) {
  std::vector<History::Input> source(1);
  source[0].history = x.history();
  const auto pass_on = [](const std::shared_ptr<History>&, std::vector<Tensor> gradients) { return gradients; };
  attach_rule({&result, 1}, std::move(source), pass_on, call.origin());
  return result;
}

}  // namespace
}  // namespace quantized

Tensor quantize(Operand x, const Scheme& scheme) {
  using namespace quantized;
  const Composite call("quantize", x.line());
  const Tensor& input = call.input(x);
  if (const std::string problem = scheme_problem(scheme, input.dtype(), input.shape()); !problem.empty()) {
    call.refuse("{}", problem);
  }
  QuantizedParts parts{normalized(scheme, input.rank()), {}, {}, {}, {}, input.dtype(), input.shape()};
  Granularity& granularity = parts.scheme.granularity;
  const Dims axes = stored_axes(granularity, input.rank());
  for (int axis = 0; axis < input.rank(); ++axis) parts.order[axes[axis]] = axis;
  granularity.axis = static_cast<int>(parts.order[granularity.axis]);

  const Tensor stored = permute(astype(detach(input), DType::F32), axes);
  parts.shape = stored.shape();
  encode(call, reshape(stored, {ir::element_count(scales_shape(parts.scheme, parts.shape)), -1}), parts);
  return with_history_through(assembled(call, parts), input, call);
}

}  // namespace ingot
