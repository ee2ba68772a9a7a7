// Zeros around and between the elements of one axis.
#pragma once
#include "tensor/call.hpp"

namespace ingot {

/// A negative width takes elements away.
Tensor zero_padded(const Tensor& x, int axis, std::int64_t before, std::int64_t after);

/// Follows each `run` elements with zeros up to `period`.
Tensor spaced(const Call& call, const Tensor& x, int axis, std::int64_t run, std::int64_t period);

}  // namespace ingot
