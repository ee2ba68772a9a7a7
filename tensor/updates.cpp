// Every update is a scatter. A slice's start is a number like any other, so a new one needs no new plan.
#include "ingot/updates.hpp"

#include <algorithm>
#include <vector>

#include "tensor/checks.hpp"
#include "tensor/composite.hpp"
#include "tensor/indexing.hpp"
#include "tensor/promotion.hpp"
#include "tensor/updates.hpp"

namespace ingot {
namespace {

using ir::Op;

/// In the type of `x`, on its device, and in this shape.
Tensor checked_values(const Call& call, const Tensor& x, const Operand& values, const Shape& shape) {
  const Tensor given = as_tensor(call, values, x.dtype(), x.device());
  check_same_device(call, x, given);
  check_shape(call, shape);
  if (!broadcasts_to(given.shape(), shape)) {
    call.refuse("the values {} do not broadcast to {}, the part of {} that they update", describe(values),
                ir::to_string(shape), describe(x));
  }
  return broadcasted(call, given, shape);
}

/// `parts` has one entry for each axis. Those from the first to the last that is cut are scattered along as one.
Tensor assigned(const Call& call, const Tensor& x, const std::vector<Progression>& parts, const Operand& values) {
  Shape shape;
  int first = x.rank(), last = -1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape.push_back(parts[axis].length);
    if (parts[axis].length == x.shape()[axis] && parts[axis].step == 1) continue;
    first = std::min(first, axis);
    last = axis;
  }
  const Tensor given = checked_values(call, x, values, shape);
  if (last < 0) return call.depending_on(given, x);
  if (given.size() == 0) return call.depending_on(x, given);

  Tensor places;
  for (int axis = first; axis <= last; ++axis) {
    const auto [start, step, length] = parts[axis];
    const Tensor steps = counted_along(call, x, axis, length);
    const Tensor along = (step == 1 ? steps : steps * step) + start;
    places = axis == first ? along : places * x.shape()[axis] + along;
  }
  const auto flat = [&](const Tensor& t) { return reshaped(call, t, merged(t.shape(), first, last)); };
  return reshaped(call, updated(call, Op::Scatter, flat(x), flat(places), flat(given), first), x.shape());
}

std::vector<Progression> whole_axes(const Tensor& x) {
  std::vector<Progression> parts;
  for (const std::int64_t extent : x.shape()) parts.push_back({0, 1, extent});
  return parts;
}

/// Counted from the front. A number is checked now; a tensor leads to indices that are out of range if it is.
Tensor checked_start(const Call& call, const Tensor& x, int axis, const Operand& start, std::int64_t length) {
  const std::int64_t extent = x.shape()[axis];
  const Tensor given = astype(checked_indices(call, x, start), DType::I64);
  if (given.size() != 1) call.refuse("the start must have one element, not be {}", describe(start));
  if (!start.is_number()) {
    const Tensor place = reshaped(call, given, Shape{});
    return where(place < -extent, extent, where(place < literal(0), place + extent, place));
  }
  const std::int64_t place = ir::to_integer(start.number().bits, start.number().dtype);
  const std::int64_t wrapped = place < 0 ? place + extent : place;
  if (!fits(start.number(), DType::I64) || wrapped < 0 || wrapped > extent - length) {
    call.fail(Error::Kind::Index, "{} elements from {} on do not fit axis {} of {}", length, describe(start), axis,
              describe(x));
  }
  return constant(call, wrapped, DType::I64, x.device());
}

Tensor scattered(const char* operation, Op op, const Operand& x, const Operand& indices, const Operand& values,
                 int axis) {
  const Composite call(operation, x.line());
  const Tensor& input = call.input(x);
  const int along = checked_axis(call, input, axis);
  const Tensor chosen = checked_indices(call, input, indices);
  if (chosen.rank() != input.rank()) {
    call.refuse("the indices {} do not have the rank of {}", describe(indices), describe(input));
  }
  const Shape shape = with_extent(input.shape(), along, chosen.shape()[along]);
  if (!broadcasts_to(chosen.shape(), shape)) {
    call.refuse("apart from axis {}, the indices {} do not broadcast to {}", along, describe(indices), describe(input));
  }
  return updated(call, op, input, chosen, checked_values(call, input, values, shape), along);
}

}  // namespace

DType adding_type(DType dtype) {
  if (ir::size_of(dtype) >= 4) return dtype;
  return ir::is_float(dtype) ? DType::F32 : DType::I32;
}

Tensor updated(const Call& call, Op op, const Tensor& x, const Tensor& indices, const Tensor& values, int axis) {
  if (values.size() == 0) return call.depending_on(x, values);
  if (x.size() == 0) call.fail(Error::Kind::Index, "every index is out of range, since axis {} is empty", axis);
  const DType dtype = op == Op::ScatterAdd ? adding_type(x.dtype()) : x.dtype();
  const Tensor base = cast(call, x, dtype);
  const Tensor places = broadcasted(call, indices, values.shape());
  const Tensor terms = cast(call, values, dtype);
  const Tensor result = call.record(
      {.op = op, .dtype = dtype, .axis = static_cast<std::uint8_t>(axis), .shape = x.shape()}, base, places, terms);
  return cast(call, result, x.dtype());
}

Tensor slice_assign(Operand x, int axis, Slice range, Operand values) {
  const Composite call("slice_assign", x.line());
  const Tensor& input = call.input(x);
  const int along = checked_axis(call, input, axis);
  std::vector<Progression> parts = whole_axes(input);
  parts[along] = checked_slice(call, input, along, range);
  return assigned(call, input, parts, values);
}

Tensor slice_assign(Operand x, std::initializer_list<Slice> leading_axes, Operand values) {
  const Composite call("slice_assign", x.line());
  const Tensor& input = call.input(x);
  if (std::ssize(leading_axes) > input.rank()) {
    call.refuse("{} slices are too many for {}", leading_axes.size(), describe(input));
  }
  std::vector<Progression> parts = whole_axes(input);
  for (int axis = 0; const Slice& range : leading_axes) {
    parts[axis] = checked_slice(call, input, axis, range);
    ++axis;
  }
  return assigned(call, input, parts, values);
}

Tensor slice_update(Operand x, int axis, Operand start, Operand values) {
  const Composite call("slice_update", x.line());
  const Tensor& input = call.input(x);
  const int along = checked_axis(call, input, axis);
  if (values.is_number() || call.input(values).rank() != input.rank()) {
    call.refuse("the values {} do not have the rank of {}", describe(values), describe(input));
  }
  const std::int64_t length = values.tensor().shape()[along];
  const Tensor given = checked_values(call, input, values, with_extent(input.shape(), along, length));
  const Tensor first = checked_start(call, input, along, start, length);
  return updated(call, Op::Scatter, input, counted_along(call, input, along, length) + first, given, along);
}

Tensor scatter(Operand x, Operand indices, Operand values, int axis) {
  return scattered("scatter", Op::Scatter, x, indices, values, axis);
}

Tensor scatter_add(Operand x, Operand indices, Operand values, int axis) {
  return scattered("scatter_add", Op::ScatterAdd, x, indices, values, axis);
}

Tensor index_add(Operand x, Operand indices, Operand values, int axis) {
  const Composite call("index_add", x.line());
  const Tensor& input = call.input(x);
  const int along = checked_axis(call, input, axis);
  const Tensor chosen = checked_indices(call, input, indices);
  check_rank(call, input.rank() - 1 + chosen.rank());
  const Tensor given = checked_values(call, input, values, spliced(input.shape(), along, 1, chosen.shape()));
  const Tensor places = reshaped(call, chosen, with_extent(unit_shape(input.rank()), along, chosen.size()));
  const Tensor terms = reshaped(call, given, with_extent(input.shape(), along, chosen.size()));
  return updated(call, Op::ScatterAdd, input, places, terms, along);
}

}  // namespace ingot
