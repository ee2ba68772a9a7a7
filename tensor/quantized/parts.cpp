#include "tensor/quantized/parts.hpp"

#include <algorithm>

#include "runtime/packed.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"
#include "tensor/quantized/scheme.hpp"
#include "tensor/zero_padding.hpp"

namespace ingot {
namespace quantized {
namespace {

std::string mismatch(const char* name, const Tensor& part, DType dtype, const Shape& shape) {
  if (is_packed(part)) return fmt::format("the {} are quantized themselves", name);
  if (part.dtype() == dtype && part.shape() == shape) return {};
  return fmt::format("the {} must be {}, but are {}", name, ir::to_string(dtype, shape), describe(part));
}

/// Whether the values are bytes that hold just the codes of this shape.
bool has_bytes(const QuantizedParts& parts) {
  const int bits = bits_of(parts.scheme.format);
  return bits < 8 && parts.values.dtype() == DType::U8 &&
         parts.values.shape() == with_extent(parts.shape, -1, ir::ceil_div(parts.shape[-1] * bits, 8));
}

}  // namespace

QuantizedParts parts(const Tensor& x) {
  const auto& [encoding, order, slots] = *x.value()->packed;
  QuantizedParts result{encoding->scheme, encoding->shape, tensor_of(slots[0]), tensor_of(slots[1])};
  if (slots[2] != nullptr) result.zero_points = tensor_of(slots[2]);
  result.dtype = x.dtype();
  result.order = order.empty() ? axes_in_order(x.rank()) : order;
  return result;
}

std::string parts_problem(const QuantizedParts& parts) {
  std::string problem = scheme_problem(parts.scheme, parts.dtype, parts.shape);
  if (!problem.empty()) return problem;
  const int rank = static_cast<int>(parts.shape.size());
  if (!parts.order.empty() && !std::ranges::is_permutation(parts.order, axes_in_order(rank))) {
    return fmt::format("the order {} does not name each axis of {} once", ir::to_string(parts.order),
                       ir::to_string(parts.shape));
  }
  if (parts.scheme.zero_point != parts.zero_points.has_value()) {
    return parts.zero_points ? "there are zero points, but the scheme has none" : "the zero points are missing";
  }
  const Scheme scheme = normalized(parts.scheme, rank);
  const Shape of_scales = scales_shape(scheme, parts.shape);
  problem = mismatch("values", parts.values, values_type(scheme), values_shape(scheme, parts.shape));
  if (problem.empty()) problem = mismatch("scales", parts.scales, scales_type(scheme), of_scales);
  if (problem.empty() && parts.zero_points) problem = mismatch("zero points", *parts.zero_points, DType::U8, of_scales);
  return problem;
}

Tensor assembled(const Call& call, const QuantizedParts& parts) {
  const Format format = parts.scheme.format;
  const ir::Packing packing{
      .values = {.dtype = parts.values.dtype(), .shape = parts.values.shape()},
      .scales = {.dtype = parts.scales.dtype(), .shape = parts.scales.shape()},
      .has_zero_points = parts.zero_points.has_value(),
      .bits = bits_of(format),
      .is_fp4 = format == Format::F4E2M1,
      .result = {.dtype = parts.dtype, .shape = parts.shape, .origin = {"dequantize", call.origin().line}}};
  runtime::Packed packed{
      std::make_shared<runtime::Encoding>(parts.scheme, parts.shape, ir::unpacking_graph(packing)),
      std::ranges::is_sorted(parts.order) ? Dims() : parts.order,
      {parts.values.value(), parts.scales.value(), parts.zero_points ? parts.zero_points->value() : nullptr}};
  return Tensor::adopt(runtime::make_packed(std::move(packed), call.origin()));
}

Tensor joined(const Call& call, const Tensor& fields, int bits) {
  const int last = fields.rank() - 1, per_word = ir::word_bits / bits;
  const std::int64_t length = fields.shape()[last], words = ir::ceil_div(length, per_word);
  const Tensor padded = zero_padded(fields, last, 0, words * per_word - length);
  const Tensor shifts = cast(call, iota(call, per_word, fields.device()), DType::U32) * literal(bits);
  const Tensor placed = reshaped(call, padded, spliced(fields.shape(), last, 1, {words, per_word})) << shifts;
  const Tensor sums = call.record({.op = ir::Op::Sum,
                                   .dtype = DType::U32,
                                   .bits = only_axis(last + 1),
                                   .shape = with_extent(placed.shape(), -1, 1)},
                                  placed);
  return reshaped(call, sums, with_extent(fields.shape(), last, words));
}

}  // namespace quantized

bool is_quantized(const Tensor& x) { return x.defined() && quantized::is_packed(x); }

std::optional<Scheme> scheme_of(const Tensor& x) {
  if (!is_quantized(x)) return std::nullopt;
  const auto& [encoding, order, slots] = *x.value()->packed;
  Scheme scheme = encoding->scheme;
  int& axis = scheme.granularity.axis;
  if (!order.empty()) axis = static_cast<int>(std::ranges::find(order, axis) - order.begin());
  return quantized::normalized(scheme, x.rank());
}

QuantizedParts parts_of(Operand x) {
  const Call call("parts_of", x.line());
  const Tensor& input = call.input(x);
  if (!is_quantized(input)) call.refuse("{} is not quantized", describe(input));
  QuantizedParts parts = quantized::parts(input);
  parts.order = input.value()->packed->order;
  return parts;
}

Tensor from_parts(const QuantizedParts& parts, Caller caller) {
  const Composite call("from_parts", caller.line);
  check_same_device(call, call.input(parts.values), call.input(parts.scales));
  if (parts.zero_points) check_same_device(call, parts.values, call.input(*parts.zero_points));
  QuantizedParts whole = parts;
  if (quantized::scheme_problem(parts.scheme, parts.dtype, parts.shape).empty() && quantized::has_bytes(parts)) {
    whole.values = quantized::joined(call, cast(call, parts.values, DType::U32), 8);
  }
  if (const std::string problem = quantized::parts_problem(whole); !problem.empty()) call.refuse("{}", problem);
  whole.scheme = quantized::normalized(parts.scheme, whole.values.rank());
  return quantized::assembled(call, whole);
}

Tensor dequantize(Operand x) {
  const Call call("dequantize", x.line());
  const Tensor& input = call.input(x);
  if (!is_quantized(input)) return input;
  return call.record({.op = ir::Op::Reshape, .dtype = input.dtype(), .shape = input.shape()}, input);
}

}  // namespace ingot
