// Cuts a graph at its calls, into graphs that have none.
#pragma once
#include <vector>

#include "ir/graph.hpp"

namespace ingot::fusion {

/// The work that one call needs and no earlier one did, then that call. The last stage has the rest, and no call.
struct Stage {
  ir::Graph graph;                  ///< may have no outputs. None of its inputs is disposable
  std::vector<ir::NodeId> sources;  ///< for each of its nodes, the one of the whole graph
  ir::NodeId call = ir::no_node;
};

/// Calls keep their order. One runs if it has effects, or if something that runs needs a result of it.
std::vector<Stage> cut_at_calls(const ir::Graph& graph);

}  // namespace ingot::fusion
