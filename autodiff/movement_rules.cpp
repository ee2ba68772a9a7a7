#include <limits>

#include "autodiff/rules.hpp"
#include "ingot/reductions.hpp"
#include "ingot/views.hpp"
#include "tensor/updates.hpp"
#include "tensor/zero_padding.hpp"

namespace ingot::autodiff {
namespace {

using ir::Op;

/// Zeros with `extent` places on `axis`, and element i of `g` at `start + i * step`.
Tensor spread(const Call& call, Tensor g, int axis, std::int64_t extent, std::int64_t start, std::int64_t step) {
  const std::int64_t count = g.shape()[axis];
  if (count > 1 && step < 0) {
    g = flip(g, axis);
    start += (count - 1) * std::exchange(step, -step);
  }
  if (count > 1 && step > 1) g = spaced(call, g, axis, 1, step);
  return zero_padded(g, axis, start, extent - start - g.shape()[axis]);
}

// Each element sums its places in the few windows that hold it. That is a reduction, and so needs no atomics.
Tensor folded(const Step& step, const Tensor& g) {
  const Call& call = step.call();
  const ir::Primitive& view = step.primitive();
  const int axis = view.axis;
  const Shape& shape = step.like(0).shape;
  const std::int64_t windows = view.shape[axis], size = view.shape[axis + 1];
  const std::int64_t candidates = ir::ceil_div((size - 1) * view.start + 1, view.step);
  if (candidates == 1 && view.start == 1) {
    const Tensor joined = reshaped(call, g, with_extent(shape, axis, windows * size));
    const Tensor apart = windows > 1 ? spaced(call, joined, axis, size, view.step) : joined;
    return zero_padded(apart, axis, 0, shape[axis] - apart.shape()[axis]);
  }

  const Shape pairs = spliced(shape, axis + 1, 0, {candidates});
  const Tensor element = positions_along(call, pairs, axis, g.device());
  const Tensor window = floor_divide(element, literal(view.step)) - positions_along(call, pairs, axis + 1, g.device());
  const Tensor offset = element - window * literal(view.step);
  const Tensor place = floor_divide(offset, literal(view.start));
  const Tensor holds =
      window >= literal(0) && window < windows && place < size && place * literal(view.start) == offset;
  const Tensor all_places = reshaped(call, g, spliced(shape, axis, 1, {windows * size, 1}));
  const Tensor found = take_along_axis(all_places, where(holds, window * size + place, literal(0)), axis);
  return sum(where(holds, found, literal(0)), axis + 1);
}

Tensor inverse_permuted(const ir::Primitive& view, const Tensor& g) {
  Dims axes = view.shape;
  for (int axis = 0; axis < view.rank(); ++axis) axes[view.permuted_axis(axis)] = axis;
  return permute(g, axes);
}

// One pick from each row, as of a loss's target, is a comparison that fuses. Anything more is a scatter.
Tensor gather_gradient(const Step& step, const Tensor& g) {
  const int axis = step.primitive().axis;
  const Shape& source = step.like(0).shape;
  const Tensor indices = step.operand(1);
  const Shape whole = with_extent(g.shape(), axis, source[axis]);
  if (g.shape()[axis] > 1 || whole != source) return scattered(step.call(), source, indices, g, axis);
  const Tensor places = positions_along(step.call(), whole, axis, g.device());
  const Tensor picked = where(indices < literal(0), indices + source[axis], indices);
  return where(places == astype(picked, places.dtype()), g, literal(0));
}

Tensor update_gradient(const Step& step, int number, const Tensor& g) {
  const ir::Primitive& update = step.primitive();
  const Tensor indices = step.operand(1);
  if (number == 2) return take_along_axis(g, indices, update.axis);
  if (update.op == Op::ScatterAdd) return g;
  const Tensor nothing = filled(step.call(), indices.shape(), literal(0), g.dtype(), g.device());
  return updated(step.call(), Op::Scatter, g, indices, nothing, update.axis);
}

}  // namespace

Tensor unbroadcast(const Tensor& g, const Shape& shape) {
  if (g.shape() == shape) return g;
  const auto added = static_cast<int>(g.shape().size() - shape.size());
  Dims axes;
  for (int axis = 0; axis < g.rank(); ++axis) {
    if (axis < added || shape[axis - added] != g.shape()[axis]) axes.push_back(axis);
  }
  return reshape(sum(g, axes), shape);
}

Tensor positions_along(const Call& call, const Shape& shape, int axis, Device device) {
  Shape line;
  for (int i = 0; i < std::ssize(shape); ++i) line.push_back(i == axis ? shape[i] : 1);
  const bool is_short = shape[axis] < std::numeric_limits<std::int32_t>::max();
  return astype(iota(call, line, device), is_short ? DType::I32 : DType::I64);
}

// Axes along which the source was broadcast join the indexed one, so that their values meet in the scatter itself.
Tensor scattered(const Call& call, const Shape& shape, const Tensor& indices, const Tensor& values, int axis) {
  Dims order;
  Shape joined = with_extent(shape, axis, 1);
  for (int i = 0; i < values.rank(); ++i) {
    if (i != axis && shape[i] == values.shape()[i]) order.push_back(i);
    for (int k = 0; i == axis && k < values.rank(); ++k) {
      if (k != axis && shape[k] == values.shape()[k]) continue;
      order.push_back(k);
      joined[axis] *= values.shape()[k];
    }
  }
  const auto arranged = [&](const Tensor& x) {
    return reshaped(call, permute(broadcasted(call, x, values.shape()), order), joined);
  };
  const Tensor nothing = filled(call, shape, literal(0), adding_type(values.dtype()), values.device());
  return astype(updated(call, Op::ScatterAdd, nothing, arranged(indices), arranged(values), axis), values.dtype());
}

Tensor movement_gradient(const Step& step, int number, const Tensor& g) {
  const ir::Primitive& primitive = step.primitive();
  const Shape& shape = step.like(number).shape;
  const int axis = primitive.axis;
  switch (primitive.op) {
    case Op::Broadcast: return unbroadcast(g, shape);
    case Op::Permute: return inverse_permuted(primitive, g);
    case Op::Slice: return spread(step.call(), g, axis, shape[axis], primitive.start, primitive.step);
    case Op::Unfold: return folded(step, g);
    case Op::Concat: return slice(g, axis, number == 0 ? Slice{0, shape[axis]} : Slice{-shape[axis]});
    case Op::Gather: return gather_gradient(step, g);
    case Op::Scatter:
    case Op::ScatterAdd: return update_gradient(step, number, g);
    case Op::Reshape:
    case Op::Barrier: return reshaped(step.call(), g, shape);
    default: step.fail_without_rule();
  }
}

}  // namespace ingot::autodiff
