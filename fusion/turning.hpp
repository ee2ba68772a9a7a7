// When a CPU transposes a tensor in a kernel of its own. It has tiles only for elementwise work in place; any other
// kernel would take each element from another cache line.
#pragma once
#include "fusion/groups.hpp"
#include "fusion/needs.hpp"

namespace ingot::fusion {

/// Whether a node is a large transposition that a group, which reads it at `site`, had better find stored.
bool is_better_turned_first(const ir::Graph& graph, ir::NodeId id, const Site& site, const Group& reader, Needs& needs);

}  // namespace ingot::fusion
