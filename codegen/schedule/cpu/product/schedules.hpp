// The CPU's schedules for products, among which schedule_product chooses.
#pragma once
#include "codegen/schedule/cpu/product/work.hpp"

namespace ingot::codegen::cpu {

/// Packs both factors, and multiplies blocks of them in registers.
Schedule schedule_blocked(const Work& work);

/// Reads the large factor once and in place. The other has at most `most_skinny_lines` rows or columns.
Schedule schedule_skinny(const Work& work, bool left_is_large);
inline constexpr std::int64_t most_skinny_lines = 16;

}  // namespace ingot::codegen::cpu
