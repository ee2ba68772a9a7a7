#include "ir/strides.hpp"

namespace ingot::ir {

Dims row_major_strides(const Shape& shape) {
  Dims strides;
  for (int axis = 0; axis < std::ssize(shape); ++axis) strides.push_back(stride_of(shape, axis));
  return strides;
}

std::optional<Dims> reshaped_strides(const Shape& from, const Dims& strides, const Shape& to) {
  Dims result = to;
  // `left` elements of the current run remain, `stride` apart.
  std::int64_t axis = std::ssize(from), left = 1, stride = 1;
  for (std::int64_t i = std::ssize(to) - 1; i >= 0; --i) {
    while (left % to[i] != 0) {
      if (from[--axis] == 1) continue;
      if (left == 1) stride = strides[axis];
      if (strides[axis] != stride * left) return std::nullopt;
      left *= from[axis];
    }
    result[i] = stride;
    stride *= to[i];
    left /= to[i];
  }
  return result;
}

std::optional<Strided> viewed(const Primitive& view, const Shape& shape, const Strided& layout) {
  const Dims& from = layout.strides;
  if (view.op == Op::Reshape) {
    const std::optional<Dims> strides = reshaped_strides(shape, from, view.shape);
    return strides ? std::optional(Strided{*strides, layout.offset}) : std::nullopt;
  }
  const auto stride_on = [&](int axis) -> std::int64_t {
    if (view.op == Op::Permute) return from[view.permuted_axis(axis)];
    if (view.op == Op::Broadcast) {
      const std::int64_t old = axis - (view.rank() - std::ssize(shape));
      return old >= 0 && shape[old] == view.shape[axis] ? from[old] : 0;
    }
    if (view.op == Op::Barrier || axis < view.axis) return from[axis];
    if (axis == view.axis) return view.shape[axis] == 1 ? 1 : from[axis] * view.step;
    if (view.op == Op::Slice) return from[axis];
    return from[axis - 1] * (axis == view.axis + 1 ? view.start : 1);
  };
  Strided result{{}, layout.offset + (view.op == Op::Slice ? view.start * from[view.axis] : 0)};
  for (int axis = 0; axis < view.rank(); ++axis) result.strides.push_back(stride_on(axis));
  return result;
}

}  // namespace ingot::ir
