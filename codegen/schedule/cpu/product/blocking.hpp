// The sizes of a blocked product: of what its registers hold, what its caches hold, and what each task does.
#pragma once
#include "codegen/schedule/cpu/product/work.hpp"

namespace ingot::codegen::cpu {

/// A *strip* of rows times a *panel* of columns gives the sums that the registers hold.
struct Blocking {
  int strip_rows, panel_columns;

  std::int64_t turned_band_rows;  ///< that are packed at once, if the left factor is read along its rows

  // What the workgroup's arrays have room for, whatever the sizes.
  std::int64_t most_depth, most_columns;
  std::int64_t left_pitch, staging_pitch;
  std::int64_t left_elements, right_elements, sum_elements;

  std::int64_t block_depth;  ///< that is packed at once
  Shares shares;
};

/// The variants are the heuristic's, a narrower panel, smaller tiles, and deeper blocks.
inline constexpr int blocking_variants = 4;

Blocking choose_blocking(const Work& work);

}  // namespace ingot::codegen::cpu
