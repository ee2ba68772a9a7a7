// Follows how the lanes of integer vectors differ, so that an access at such indices can be a shuffle.
#pragma once
#include <span>

#include "codegen/kir/kernel.hpp"

namespace ingot::codegen::mlir {

/// A vector's lanes as constants, to all of which one number may have been added.
struct Offsets {
  std::vector<std::int64_t> lanes;  ///< empty if they are not known
  bool is_absolute = false;         ///< nothing was added

  bool is_known() const { return !lanes.empty(); }
  /// Of the lane with the lowest value.
  int lowest_lane() const;
  /// From the lowest value to the highest, both included.
  std::int64_t span() const;
  /// How far each lane is above the lowest. The span must fit.
  std::vector<int> above_lowest() const;
};

/// Of an instruction's one result, given those of its operands.
Offsets offsets_of(const kir::Kernel& kernel, const kir::Instruction& instruction,
                   std::span<const Offsets* const> operands);

}  // namespace ingot::codegen::mlir
