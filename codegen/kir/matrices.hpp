// What the type of its factors means for a product of fragments or of tiles.
#pragma once
#include <algorithm>
#include <array>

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

/// The columns that a warpgroup product may have. In a half type, also those of the second list.
inline constexpr std::array warpgroup_columns{16, 32, 64, 128, 192, 256};
inline constexpr std::array further_warpgroup_columns{48, 80, 96, 112, 160};
constexpr bool is_warpgroup_width(int columns) {
  return std::ranges::count(warpgroup_columns, columns) + std::ranges::count(further_warpgroup_columns, columns) > 0;
}

/// The `immediate` of a warpgroup product.
struct WarpgroupForm {
  static constexpr int quarters_in_a_line = 4;

  /// A line of a turned operand holds 64 of its rows or columns at one depth, and a square is 64 such lines.
  std::array<bool, 2> is_turned = {};
  int quarters = quarters_in_a_line;  ///< of a line's depth, from its start, that are multiplied
  int lines_between_squares = 0;      ///< of a turned right operand, unless they follow each other

  constexpr std::uint64_t bits() const {
    return static_cast<std::uint64_t>(int{is_turned[0]} | int{is_turned[1]} << 1 |
                                      (quarters_in_a_line - quarters) << 2 | lines_between_squares << 4);
  }
  static constexpr WarpgroupForm of(std::uint64_t bits) {
    return {{(bits & 1) != 0, (bits & 2) != 0},
            quarters_in_a_line - static_cast<int>(bits >> 2 & 3),
            static_cast<int>(bits >> 4)};
  }
};

/// The significant bits that a warpgroup product of 8-bit floats keeps of its sums, those that it is given included.
inline constexpr int fp8_sum_bits = 14;

}  // namespace ingot::kir
