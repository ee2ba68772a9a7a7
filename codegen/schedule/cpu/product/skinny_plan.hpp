// The sizes of a skinny product, which has a large factor and a small one.
#pragma once
#include "codegen/schedule/cpu/product/work.hpp"

namespace ingot::codegen::cpu {

inline constexpr int largest_group = 4;

struct Skinny {
  std::span<const Factor> larges, smalls;  ///< one side has the siblings
  int group;                               ///< lines of a small factor that are multiplied at once
  int streamed_lines;  ///< of a large factor that runs along its outer axis, that are read side by side

  // What the workgroup's arrays have room for.
  std::int64_t most_lines;  ///< of a small factor
  std::int64_t block_depth, most_outer;

  Shares shares;
};

Skinny plan_skinny(const Work& work, bool left_is_large);

}  // namespace ingot::codegen::cpu
