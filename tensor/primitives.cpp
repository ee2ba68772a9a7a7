#include "tensor/primitives.hpp"

#include "tensor/promotion.hpp"

namespace ingot {

using ir::Op;

Tensor constant(const Call& call, const Number& number, DType dtype, Device device) {
  if (!fits(number, dtype)) call.refuse("{} is out of range for {}", describe(number), ir::name(dtype));
  const Op op = number.compiled_in ? Op::Literal : Op::Number;
  return call.record(device, {.op = op, .dtype = dtype, .bits = ir::convert(number.bits, number.dtype, dtype)});
}

Tensor filled(const Call& call, const Shape& shape, const Number& number, DType dtype, Device device) {
  return broadcasted(call, constant(call, number, dtype, device), shape);
}

Tensor iota(const Call& call, const Shape& shape, Device device) {
  return call.record(device, {.op = Op::Iota, .dtype = DType::I64, .shape = shape});
}

Tensor cast(const Call& call, const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : call.record({.op = Op::Cast, .dtype = dtype, .shape = x.shape()}, x);
}

Tensor as_tensor(const Call& call, const Operand& x, DType dtype, Device device) {
  return x.is_number() ? constant(call, x.number(), dtype, device) : cast(call, call.input(x), dtype);
}

Tensor reshaped(const Call& call, const Tensor& x, const Shape& shape) {
  return x.shape() == shape ? x : call.record({.op = Op::Reshape, .dtype = x.dtype(), .shape = shape}, x);
}

Tensor broadcasted(const Call& call, const Tensor& x, const Shape& shape) {
  return x.shape() == shape ? x : call.record({.op = Op::Broadcast, .dtype = x.dtype(), .shape = shape}, x);
}

Shape spliced(const Shape& shape, int axis, int count, const Dims& extents) {
  Shape result;
  for (int i = 0; i < axis; ++i) result.push_back(shape[i]);
  for (const std::int64_t extent : extents) result.push_back(extent);
  for (int i = axis + count; i < std::ssize(shape); ++i) result.push_back(shape[i]);
  return result;
}

Shape merged(const Shape& shape, int first, int last) {
  std::int64_t extent = 1;
  for (int axis = first; axis <= last; ++axis) extent *= shape[axis];
  return spliced(shape, first, last - first + 1, {extent});
}

Shape with_rank(Shape shape, int rank) {
  while (std::ssize(shape) < rank) shape = spliced(shape, 0, 0, {1});
  return shape;
}

Dims axes_in_order(int rank) {
  Dims axes;
  for (int axis = 0; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

NewAxis with_new_axis(const Shape& shape, int axis) {
  if (shape.size() < Shape::capacity) return {spliced(shape, axis, 0, {1}), axis};
  const Shape outer = spliced(shape, axis, static_cast<int>(shape.size()) - axis, {});
  return {{ir::element_count(outer), 1, ir::element_count(spliced(shape, 0, axis, {}))}, 1};
}

}  // namespace ingot
