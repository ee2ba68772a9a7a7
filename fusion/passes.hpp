// How often a reduction's kernel has to go through each row, and what it does each time.
#pragma once
#include <vector>

#include "fusion/optimization.hpp"

namespace ingot::fusion {

/// The sum of `(x - c)^2`, where `c` is the mean of `x`. Or that of `exp(x - c)` beside the maximum of `x`, where `c`
/// is any value of the row. It can share its leader's pass.
struct CentredSum {
  ir::NodeId sum, difference;
  ir::NodeId leader;  ///< the reduction of `x`

  /// The values that it adds to its leader's in a state: its own sum and, for squares, the count of elements.
  int slots(const ir::Graph& graph) const { return graph[leader].op == ir::Op::Sum ? 2 : 1; }
};

/// One visit to every element of a row.
struct Pass {
  std::vector<ir::NodeId> reductions;  ///< those whose operands need only earlier passes' results
  std::vector<ir::NodeId> outputs;  ///< the element-sized ones. Only the last pass has any, as it may overwrite inputs
  std::vector<ir::NodeId> scans;    ///< as for reductions
  std::vector<CentredSum> centred;  ///< those that follow one of `reductions`
};

struct Passes {
  std::vector<Pass> passes;
  std::vector<ir::NodeId> row_outputs;  ///< stored after the last pass
};

/// With `centres`, there are centred sums wherever that makes the passes fewer.
Passes order_passes(const Optimization& optimization, bool centres = false);

}  // namespace ingot::fusion
