// What reading elements by their positions shares with updating them.
#pragma once
#include "ingot/views.hpp"
#include "tensor/call.hpp"

namespace ingot {

/// The indices as I32 or I64, on the device of `x`.
Tensor checked_indices(const Call& call, const Tensor& x, const Operand& indices);

/// The positions that a slice names. With fewer than two, the step is 1.
struct Progression {
  std::int64_t start, step, length;
};
Progression checked_slice(const Call& call, const Tensor& x, int axis, const Slice& range);

/// 0, 1, 2, ... along one axis of the rank of `x`.
Tensor counted_along(const Call& call, const Tensor& x, int axis, std::int64_t length);

/// [1, 1, ...]
Shape unit_shape(int rank);

}  // namespace ingot
