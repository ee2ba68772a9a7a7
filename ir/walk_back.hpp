// Which elements of which nodes it takes to compute one element.
#pragma once
#include <bitset>
#include <vector>

#include "ir/access.hpp"
#include "ir/add_once.hpp"

namespace ingot::ir {

/// A bit for each operand of a node.
using Followed = std::bitset<3>;
inline constexpr Followed all_operands{0b111}, no_operand{};

/// Starts at the roots' element `at`, and calls `meet(node, element)` once for each that it reaches, from the last node
/// to the first. That returns the operands to go on to.
void walk_back(Indices& indices, const Graph& graph, std::span<const NodeId> roots, Index at, const auto& meet) {
  std::vector<std::vector<Index>> read_at(graph.nodes.size());
  for (const NodeId root : roots) read_at[root] = {at};
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    for (const Index index : read_at[id]) {
      const Followed followed = meet(id, index);
      for (int k = 0; k < node.arity(); ++k) {
        if (followed[k]) add_once(read_at[node.operand_ids[k]], operand_index(indices, graph, node, k, index));
      }
    }
  }
}

}  // namespace ingot::ir
