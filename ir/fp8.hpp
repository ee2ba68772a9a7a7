// The 8-bit floats of the OCP specification. They are storage types: moved, converted and multiplied as matrices only.
#pragma once
#include <cstdint>

#include "ingot/dtype.hpp"
#include "ir/op.hpp"

namespace ingot::ir {

/// The codes are those of magnitudes, to which `fp8_sign` is added.
struct Fp8Layout {
  int fraction_bits, bias;
  std::uint32_t greatest;  ///< the next code is what overflow gives: E5M2's infinity, or E4M3's NaN
  std::uint32_t nan;

  constexpr bool has_infinity() const { return greatest + 1 != nan; }
};

inline constexpr std::uint32_t fp8_sign = 0x80;

constexpr Fp8Layout fp8_layout(DType dtype) {
  return dtype == DType::F8E4M3 ? Fp8Layout{3, 7, 0x7e, 0x7f} : Fp8Layout{2, 15, 0x7b, 0x7e};
}

/// Whether an operation is defined on operands that are 8-bit floats.
constexpr bool takes_fp8(Op op) {
  if (is_scalar(op)) return info(op).takes == Takes::Any;
  return !needs_schedule(op) || op == Op::Scatter || op == Op::Matmul || is_call(op);
}

}  // namespace ingot::ir
