// The operations that keep a tensor quantized. Each takes arguments that its caller has checked.
#pragma once
#include <optional>

#include "tensor/indexing.hpp"
#include "tensor/quantized/parts.hpp"

namespace ingot::quantized {

Tensor permuted(const Call& call, const Tensor& x, const Dims& axes);

// These give none if blocks would not stay whole, or nothing is left.
std::optional<Tensor> sliced(const Call& call, const Tensor& x, int axis, const Progression& range);
std::optional<Tensor> taken(const Call& call, const Tensor& x, const Tensor& indices, int axis);

/// Copies the parts. The result has no history.
Tensor moved(const Call& call, const Tensor& x, Device device);

}  // namespace ingot::quantized
