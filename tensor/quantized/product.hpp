// The product of two quantized tensors, as one of their codes.
#pragma once
#include <optional>

#include "tensor/quantized/parts.hpp"

namespace ingot::quantized {

/// F32, with no history. None unless both have the same 8-bit format and no zero points, and each has one scale for all
/// of the depth. `shape` is that of the product.
std::optional<Tensor> product_of_codes(const Call& call, const Tensor& left, const Tensor& right, const Shape& shape);

}  // namespace ingot::quantized
