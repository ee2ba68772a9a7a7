// How the float types lie in memory: a sign, an exponent and a fraction.
#pragma once
#include "ingot/elementwise.hpp"
#include "ir/scalar.hpp"
#include "ir/types.hpp"

namespace ingot {

constexpr int fraction_bits(DType dtype) {
  switch (dtype) {
    case DType::BF16: return 7;
    case DType::F16: return 10;
    case DType::F32: return 23;
    default: return 52;
  }
}

constexpr ir::Bits sign_bit(DType dtype) { return ir::Bits{1} << (8 * ir::size_of(dtype) - 1); }

/// A float tensor as unsigned integers of its width.
inline Tensor bits_of(const Tensor& x) {
  if (ir::is_fp8(x.dtype())) return bitcast(x, DType::U8);
  if (ir::is_half(x.dtype())) return bitcast(x, DType::U16);
  return bitcast(x, x.dtype() == DType::F32 ? DType::U32 : DType::U64);
}

/// `value`, with the gradient of `smooth`, which has its type and broadcasts to it. Work on bits has no gradient.
Tensor with_gradient_of(const Tensor& smooth, const Tensor& value);

}  // namespace ingot
