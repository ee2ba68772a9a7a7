// Views: the same elements under other indices.
#include "ingot/views.hpp"

#include <algorithm>

#include "tensor/checks.hpp"
#include "tensor/indexing.hpp"
#include "tensor/primitives.hpp"
#include "tensor/promotion.hpp"
#include "tensor/quantized/moves.hpp"

namespace ingot {
namespace {

/// `axes` is a permutation, counted from the front.
Tensor permuted(const Call& call, const Tensor& x, const Dims& axes) {
  if (std::ranges::is_sorted(axes)) return x;
  if (quantized::is_packed(x)) return quantized::permuted(call, x, axes);
  ir::Primitive view{.op = ir::Op::Permute, .dtype = x.dtype(), .bits = ir::permutation_bits(axes)};
  for (const std::int64_t axis : axes) view.shape.push_back(x.shape()[axis]);
  return call.record(std::move(view), x);
}

Tensor sliced(const Call& call, const Tensor& x, int axis, const Slice& range) {
  const auto [start, step, length] = checked_slice(call, x, axis, range);
  if (length == x.shape()[axis] && step == 1) return x;
  if (quantized::is_packed(x)) {
    if (std::optional<Tensor> kept = quantized::sliced(call, x, axis, {start, step, length})) return std::move(*kept);
  }
  return call.record({.op = ir::Op::Slice,
                      .dtype = x.dtype(),
                      .axis = static_cast<std::uint8_t>(axis),
                      .start = start,
                      .step = step,
                      .shape = with_extent(x.shape(), axis, length)},
                     x);
}

/// Replaces the extent -1, if there is one, by what the size of `x` leaves for it.
Shape with_inferred_extent(const Call& call, const Tensor& x, const Shape& shape) {
  const auto* unknown = std::ranges::find(shape, -1);
  if (unknown == shape.end()) return shape;
  if (std::ranges::count(shape, -1) > 1) call.refuse("the shape {} has more than one -1", ir::to_string(shape));
  const auto axis = static_cast<int>(unknown - shape.begin());
  const Shape known = with_extent(shape, axis, 1);
  if (const char* problem = shape_problem(known)) call.refuse("the shape {} {}", ir::to_string(shape), problem);
  const std::int64_t known_size = ir::element_count(known);
  if (known_size == 0 || x.size() % known_size != 0) {
    call.refuse("no single extent for -1 gives {} the {} elements of {}", ir::to_string(shape), x.size(), describe(x));
  }
  return with_extent(shape, axis, x.size() / known_size);
}

}  // namespace

Tensor reshape(Operand x, Shape shape) {
  const Call call("reshape", x.line());
  const Tensor& input = call.input(x);
  shape = with_inferred_extent(call, input, shape);
  check_shape(call, shape);
  if (ir::element_count(shape) != input.size()) {
    call.refuse("{} has {} elements, but the shape {} takes {}", describe(input), input.size(), ir::to_string(shape),
                ir::element_count(shape));
  }
  return reshaped(call, input, shape);
}

Tensor permute(Operand x, Dims axes) {
  const Call call("permute", x.line());
  const Tensor& input = call.input(x);
  if (axes.size() != input.shape().size()) {
    call.refuse("{} does not name each axis of {} once", ir::to_string(axes), describe(input));
  }
  checked_axes(call, input, axes);
  for (int i = 0; i < input.rank(); ++i) axes[i] = checked_axis(call, input, axes[i]);
  return permuted(call, input, axes);
}

Tensor transpose(Operand x, int a, int b) {
  const Call call("transpose", x.line());
  const Tensor& input = call.input(x);
  Dims axes = axes_in_order(input.rank());
  const int first = checked_axis(call, input, a);
  std::swap(axes[first], axes[checked_axis(call, input, b)]);
  return permuted(call, input, axes);
}

Tensor broadcast_to(Operand x, Shape shape) {
  const Call call("broadcast_to", x.line());
  const Tensor& input = call.input(x);
  check_shape(call, shape);
  if (!broadcasts_to(input.shape(), shape)) {
    call.refuse("{} does not broadcast to {}", describe(input), ir::to_string(shape));
  }
  return broadcasted(call, input, shape);
}

Tensor expand_dims(Operand x, int axis) {
  const Call call("expand_dims", x.line());
  const Tensor& input = call.input(x);
  return reshaped(call, input, spliced(input.shape(), checked_new_axis(call, input, axis), 0, {1}));
}

Tensor squeeze(Operand x, int axis) {
  const Call call("squeeze", x.line());
  const Tensor& input = call.input(x);
  const int dropped = checked_axis(call, input, axis);
  if (input.shape()[dropped] != 1) call.refuse("axis {} of {} does not have extent 1", axis, describe(input));
  return reshaped(call, input, spliced(input.shape(), dropped, 1, {}));
}

Tensor flip(Operand x, Dims axes) {
  const Call call("flip", x.line());
  Tensor result = call.input(x);
  const AxisSet flipped = checked_axes(call, result, axes);
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (contains(flipped, axis)) result = sliced(call, result, axis, {.step = -1});
  }
  return result;
}

Tensor slice(Operand x, int axis, Slice range) {
  const Call call("slice", x.line());
  const Tensor& input = call.input(x);
  return sliced(call, input, checked_axis(call, input, axis), range);
}

Tensor slice(Operand x, std::initializer_list<Slice> leading_axes) {
  const Call call("slice", x.line());
  Tensor result = call.input(x);
  if (leading_axes.size() > result.shape().size()) {
    call.refuse("{} slices were given for {}", leading_axes.size(), describe(result));
  }
  for (int axis = 0; const Slice& range : leading_axes) result = sliced(call, result, axis++, range);
  return result;
}

std::vector<Tensor> split(Operand x, int parts, int axis) {
  const Call call("split", x.line());
  const Tensor& input = call.input(x);
  const int along = checked_axis(call, input, axis);
  const std::int64_t extent = input.shape()[along];
  if (parts < 1 || extent % parts != 0) {
    call.refuse("axis {} of {} does not divide into {} equal parts", axis, describe(input), parts);
  }
  const std::int64_t length = extent / parts;
  std::vector<Tensor> pieces;
  pieces.reserve(static_cast<std::size_t>(parts));
  for (int i = 0; i < parts; ++i) pieces.push_back(sliced(call, input, along, {i * length, (i + 1) * length}));
  return pieces;
}

Tensor contiguous(Operand x) {
  const Call call("contiguous", x.line());
  const Tensor& input = call.input(x);
  eval(input);
  return input;
}

}  // namespace ingot
