#pragma once
#include <functional>

#include "ir/graph.hpp"

namespace ingot::fusion {

struct Subgraph {
  ir::Graph graph;
  std::vector<ir::NodeId> sources;  ///< for each node, the one of the whole graph that it comes from
};

/// What lies behind these outputs, back to the nodes that become its Inputs.
Subgraph subgraph(const ir::Graph& whole, std::span<const ir::NodeId> outputs,
                  const std::function<bool(ir::NodeId)>& is_input);

}  // namespace ingot::fusion
