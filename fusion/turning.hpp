// When a tensor is transposed by a kernel of its own. Only elementwise work in place has tiles for that; most other
// kernels would take each element from another cache line.
#pragma once
#include "fusion/groups.hpp"
#include "fusion/needs.hpp"

namespace ingot::fusion {

/// Whether a node is a view across the lines of memory that a group, which reads it at `site`, had better find stored.
bool is_better_turned_first(const ir::Graph& graph, const ir::Target& target, ir::NodeId id, const Site& site,
                            const Group& reader, Needs& needs);

}  // namespace ingot::fusion
