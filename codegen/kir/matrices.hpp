// What the type of its factors means for a product of fragments or of tiles.
#pragma once
#include "ir/target.hpp"
#include "ir/types.hpp"

namespace ingot::kir {

constexpr DType sum_type(DType factors) {
  if (factors == DType::I8) return DType::I32;
  return ir::is_half(factors) || ir::is_fp8(factors) ? DType::F32 : factors;
}

/// That of the fragments that multiply factors of this type. F64 keeps every bit of a product of two F32, and a matrix
/// unit that takes it is quicker than F32 arithmetic in registers.
constexpr DType fragment_type(DType factors, bool allows_tf32) {
  return factors == DType::F32 && !allows_tf32 ? DType::F64 : factors;
}

/// A fragment's depth has the same bytes for every type.
constexpr int fragment_depth(const ir::MatrixUnit& unit, DType factors) {
  return 2 * unit.depth / ir::size_of(factors);
}

/// F32 stands for TF32. Only warpgroups multiply 8-bit floats.
constexpr bool takes_fragments(const ir::MatrixUnit& unit, DType factors) {
  switch (factors) {
    case DType::I8: return unit.takes_i8;
    case DType::F16: return unit.rows > 0;
    case DType::BF16: return unit.takes_bf16;
    case DType::F32: return unit.takes_tf32;
    case DType::F64: return unit.takes_f64;
    default: return false;
  }
}

/// The significant bits that a warpgroup product of 8-bit floats keeps of its sums, those that it is given included.
inline constexpr int fp8_sum_bits = 14;

}  // namespace ingot::kir
