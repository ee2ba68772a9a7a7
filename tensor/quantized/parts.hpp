// Quantized tensors to and from their parts.
#pragma once
#include <string>

#include "ingot/quantization.hpp"
#include "tensor/call.hpp"

namespace ingot::quantized {

/// As is_quantized, for the paths of ordinary operations. The tensor holds something.
inline bool is_packed(const Tensor& x) { return x.value()->packed != nullptr; }

/// Without histories. Unlike the public one, its `order` names every axis.
QuantizedParts parts(const Tensor& x);

/// Why these make no tensor; empty if they do. All of them hold something.
std::string parts_problem(const QuantizedParts& parts);
/// The parts have no problem, and their scheme is normalized.
Tensor assembled(const Call& call, const QuantizedParts& parts);

/// Puts U32 fields of so many bits into words along the last axis, and fills the last word of a row with zeros.
Tensor joined(const Call& call, const Tensor& fields, int bits);

/// A new reference to a value.
inline Tensor tensor_of(runtime::Value* value) {
  runtime::retain(value);
  return Tensor::adopt(value);
}

}  // namespace ingot::quantized
