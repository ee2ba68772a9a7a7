// Merges common work. Nodes keep their numbers, and what nothing reads any more is simply never visited.
#pragma once
#include <vector>

#include "ir/graph.hpp"

namespace ingot::fusion {

struct Simplified {
  ir::Graph graph;                 ///< its outputs are the holders of the original ones, and none is an Input
  std::vector<ir::NodeId> holder;  ///< for each node, the earliest one with the same bytes
};

/// Numbers are never merged, since they may differ on the next run; nor are barriers, nor operations that check
/// indices, which each report for themselves.
Simplified simplify(const ir::Graph& graph);

/// Whether a Permute with this result and this order of axes leaves every element where it is.
bool moves_only_unit_axes(const Shape& shape, const Dims& order);

}  // namespace ingot::fusion
