// Checks of the arguments that many operations share. Each refuses in the name of the call.
#pragma once
#include <optional>

#include "tensor/call.hpp"

namespace ingot {

/// A set of axes, one bit for each.
using AxisSet = ir::Bits;
constexpr AxisSet only_axis(int axis) { return AxisSet{1} << axis; }
constexpr bool contains(AxisSet axes, int axis) { return (axes & only_axis(axis)) != 0; }

/// An axis of `x`, counted from the front.
int checked_axis(const Call& call, const Tensor& x, std::int64_t axis);
/// The place of an axis that is to be added to those of `x`.
int checked_new_axis(const Call& call, const Tensor& x, std::int64_t axis);
/// Distinct axes of `x`.
AxisSet checked_axes(const Call& call, const Tensor& x, const Dims& axes);

/// Why no tensor can have this shape; null if one can.
const char* shape_problem(const Shape& shape);
void check_shape(const Call& call, const Shape& shape);
void check_rank(const Call& call, std::int64_t rank);
DType checked_type(const Call& call, DType dtype);
/// Whether it stands for a result of a program that is being recorded.
bool is_captured(const Tensor& x);
/// While a Recording captures, all are.
bool are_one_device(Device a, Device b);
void check_same_device(const Call& call, const Tensor& a, const Tensor& b);

/// Unlike `value_or`, this opens the default device only if it is needed.
inline Device device_or_default(const std::optional<Device>& device) { return device ? *device : default_device(); }

}  // namespace ingot
