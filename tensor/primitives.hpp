// Recording the sources, casts and views that many operations need. Each records nothing if nothing would change.
#pragma once
#include "tensor/call.hpp"

namespace ingot {

/// A constant of a formula, which kernels have compiled in. Any other number reaches them as an argument, so that a new
/// value never causes a compile: users' numbers, and those that depend on sizes, must not be literals.
inline Number literal(Number number) {
  number.compiled_in = true;
  return number;
}

/// Rank 0. Refuses an integer that `dtype` cannot hold.
Tensor constant(const Call& call, const Number& number, DType dtype, Device device);
Tensor filled(const Call& call, const Shape& shape, const Number& number, DType dtype, Device device);
Tensor iota(const Call& call, const Shape& shape, Device device);

Tensor cast(const Call& call, const Tensor& x, DType dtype);
/// A tensor is cast where it is; a number is put on `device`.
Tensor as_tensor(const Call& call, const Operand& x, DType dtype, Device device);

// The caller has checked that the shape suits `x`.
Tensor reshaped(const Call& call, const Tensor& x, const Shape& shape);
Tensor broadcasted(const Call& call, const Tensor& x, const Shape& shape);

using ir::with_extent;

/// The shape with its `count` axes from `axis` on replaced by `extents`.
Shape spliced(const Shape& shape, int axis, int count, const Dims& extents);

/// The shape with its axes from `first` to `last` made one.
Shape merged(const Shape& shape, int first, int last);
/// With axes of one element in front, up to this rank.
Shape with_rank(Shape shape, int rank);
/// 0, 1, 2, ...
Dims axes_in_order(int rank);

struct NewAxis {
  Shape shape;
  int axis;
};
/// `shape` with an axis of one element in front of `axis`. At the highest rank, those on either side of it are merged.
NewAxis with_new_axis(const Shape& shape, int axis);

}  // namespace ingot
