#pragma once
#include "ir/graph.hpp"

namespace ingot::ir {

/// The first rule of its Op that a node breaks, or null. The nodes before it must have none.
const char* broken_rule(const Graph& graph, NodeId id);

}  // namespace ingot::ir
