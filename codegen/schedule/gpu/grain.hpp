// Which ways a reduction's large tensors lie in memory.
#pragma once
#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu {

struct Grain {
  /// Whether more of the memory traffic is contiguous along a kept axis than along a reduced one.
  bool runs_along_rows = false;
  /// Whether it is rather contiguous along a reduced axis, and from the end of that into the next row.
  bool interleaves_rows = false;
  /// Whether some is contiguous from column to column, and some from row to row.
  bool is_crossed = false;
  /// Where some is contiguous from column to column, and some along this higher digit of a column's number.
  std::optional<Digit> across_columns = {};
};

Grain find_grain(const ir::Graph& graph, const fusion::Domain& domain);

}  // namespace ingot::codegen::gpu
