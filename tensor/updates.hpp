// Recording a scatter, for updates and for gradients.
#pragma once
#include "tensor/call.hpp"

namespace ingot {

/// The type in which ScatterAdd works on `dtype`: few devices add atomically in fewer than 32 bits.
DType adding_type(DType dtype);

/// The indices broadcast to the values, which have the shape of `x` except on `axis`. The result has the type of `x`.
Tensor updated(const Call& call, ir::Op op, const Tensor& x, const Tensor& indices, const Tensor& values, int axis);

}  // namespace ingot
