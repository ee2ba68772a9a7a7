// The sizes of tiled attention.
#pragma once
#include "codegen/schedule/cpu/attention/schedules.hpp"

namespace ingot::codegen::cpu {

/// A *panel* of rows fills the lanes of a few registers. The panels of a tile share each packed block of keys.
struct AttentionTiles {
  explicit AttentionTiles(const AttentionWork& work);

  int panel_rows, panels;
  int strip;  ///< keys, or columns of the result, whose sums the registers hold
  int block_keys;
  std::int64_t room;   ///< for the widest head, in whole strips and registers
  std::int64_t pitch;  ///< of packed keys and values
  std::int64_t staging_pitch;
  std::int64_t spare_bytes;  ///< of the task's memory

  int rows() const { return panel_rows * panels; }
};

}  // namespace ingot::codegen::cpu
