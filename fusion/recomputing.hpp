// A value that lies idle between two readers need not be kept if a kernel near the second has all that it is made from.
// An activation is one: its gradient's kernel reads the same input, and can write it again for the weights' gradient.
#pragma once
#include <vector>

#include "fusion/plan.hpp"

namespace ingot::fusion {

struct Recomputed {
  std::vector<ir::NodeId> originals;  ///< of the copies, which are numbered from the graph's size on
  std::vector<std::size_t> order;     ///< in which the steps can now run
};

/// Has such kernels write a copy, which the later readers then take.
Recomputed recompute_idle_values(const ir::Graph& graph, const ir::Target& target, const std::vector<bool>& alone,
                                 Plan& plan);

}  // namespace ingot::fusion
