// Merging, moving, dropping and cutting axes.
#include <algorithm>

#include "ingot/manipulation.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"
#include "tensor/indexing.hpp"

namespace ingot {

Tensor flatten(Operand x, int first, int last) {
  const Call call("flatten", x.line());
  const Tensor input = call.input(x).rank() == 0 ? reshaped(call, x.tensor(), 1) : x.tensor();
  const int from = checked_axis(call, input, first);
  const int to = checked_axis(call, input, last);
  if (from > to) call.refuse("axis {} of {} comes after axis {}", first, describe(input), last);
  return reshaped(call, input, merged(input.shape(), from, to));
}

Tensor permute_dims(Operand x, Dims axes) {
  return composite("permute_dims", x, [&](const Tensor& v) { return permute(v, axes); });
}

Tensor moveaxis(Operand x, Dims source, Dims destination) {
  const Composite call("moveaxis", x.line());
  const Tensor& input = call.input(x);
  if (source.size() != destination.size()) {
    call.refuse("the axes {} and their places {} differ in number", ir::to_string(source), ir::to_string(destination));
  }
  const AxisSet moved = checked_axes(call, input, source);
  const AxisSet taken = checked_axes(call, input, destination);
  Dims order = input.shape();
  for (int i = 0; i < std::ssize(source); ++i) order[destination[i]] = source[i];
  for (int place = 0, axis = 0; place < input.rank(); ++place) {
    if (contains(taken, place)) continue;
    while (contains(moved, axis)) ++axis;
    order[place] = axis++;
  }
  return permute(input, order);
}

Tensor squeeze(Operand x, Dims axes) {
  const Composite call("squeeze", x.line());
  const Tensor& input = call.input(x);
  const AxisSet dropped = checked_axes(call, input, axes);
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!contains(dropped, axis)) {
      shape.push_back(input.shape()[axis]);
    } else if (input.shape()[axis] != 1) {
      call.refuse("axis {} of {} does not have extent 1", axis, describe(input));
    }
  }
  return reshaped(call, input, shape);
}

std::vector<Tensor> unstack(Operand x, int axis) {
  constexpr std::int64_t most_layers = 1 << 24;
  const Composite call("unstack", x.line());
  const Tensor& input = call.input(x);
  const std::int64_t extent = input.shape()[checked_axis(call, input, axis)];
  if (extent > most_layers) call.refuse("axis {} of {} would give more than 2^24 tensors", axis, describe(input));
  std::vector<Tensor> layers;
  layers.reserve(static_cast<std::size_t>(extent));
  for (std::int64_t i = 0; i < extent; ++i) layers.push_back(squeeze(slice(input, axis, {i, i + 1}), axis));
  return layers;
}

std::vector<Tensor> split_with_sizes(Operand x, const std::vector<std::int64_t>& sizes, int axis) {
  const Composite call("split_with_sizes", x.line());
  const Tensor& input = call.input(x);
  const std::int64_t extent = input.shape()[checked_axis(call, input, axis)];
  std::vector<Tensor> pieces;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0) call.refuse("the size {} is negative", size);
    if (size > extent - start) call.refuse("the sizes add up to more than axis {} of {}", axis, describe(input));
    pieces.push_back(slice(input, axis, {start, start + size}));
    start += size;
  }
  if (start < extent) call.refuse("the sizes add up to {}, less than axis {} of {}", start, axis, describe(input));
  return pieces;
}

std::vector<Tensor> broadcast_arrays(const std::vector<Tensor>& tensors, Caller caller) {
  const Call call("broadcast_arrays", caller.line);
  Shape shape;
  for (const Tensor& x : tensors) {
    const Shape so_far = shape;
    if (broadcast_with(shape, call.input(x).shape())) continue;
    call.refuse("{} does not broadcast with {}, the shape of those before it", describe(x), ir::to_string(so_far));
  }
  check_shape(call, shape);
  std::vector<Tensor> results = tensors;
  for (Tensor& x : results) x = broadcasted(call, x, shape);
  return results;
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& lines, Indexing indexing, Caller caller) {
  const Composite call("meshgrid", caller.line);
  check_rank(call, std::ssize(lines));
  const auto rank = static_cast<int>(lines.size());
  const bool swaps = indexing == Indexing::XY && rank > 1;
  std::vector<Tensor> placed;
  for (int i = 0; const Tensor& line : lines) {
    if (call.input(line).rank() != 1) call.refuse("{} does not have one axis", describe(line));
    placed.push_back(reshaped(call, line, with_extent(unit_shape(rank), swaps && i < 2 ? 1 - i : i, line.size())));
    ++i;
  }
  return broadcast_arrays(placed);
}

}  // namespace ingot
