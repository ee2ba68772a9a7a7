// The sizes of a blocked product: of what its registers hold, what its caches hold, and what each task does.
#pragma once
#include "codegen/schedule/cpu/product/work.hpp"

namespace ingot::codegen::cpu {

/// A *strip* of rows times a *panel* of columns gives the sums that the registers hold.
struct Blocking {
  int strip_rows, panel_columns;

  /// What the workgroup's arrays have room for, whatever the sizes.
  std::int64_t most_depth, most_columns;
  std::int64_t right_elements, sum_elements;

  std::int64_t block_depth;  ///< that is packed at once
  Shares shares;
};

Blocking choose_blocking(const Work& work);

}  // namespace ingot::codegen::cpu
