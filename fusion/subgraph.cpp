#include "fusion/subgraph.hpp"

#include <algorithm>
#include <set>

namespace ingot::fusion {

using ir::NodeId;

Subgraph subgraph(const ir::Graph& whole, std::span<const NodeId> outputs,
                  const std::function<bool(NodeId)>& is_input) {
  std::set<NodeId, std::greater<>> members(outputs.begin(), outputs.end());
  for (const NodeId id : members) {
    if (!is_input(id)) members.insert(whole[id].operands().begin(), whole[id].operands().end());
  }

  Subgraph part{{}, {members.rbegin(), members.rend()}};
  const auto renumbered = [&](NodeId id) {
    return static_cast<NodeId>(std::ranges::lower_bound(part.sources, id) - part.sources.begin());
  };
  for (const NodeId id : part.sources) {
    ir::Node node = is_input(id) ? ir::Node{whole[id].as_input()} : whole[id];
    for (int k = 0; k < node.arity(); ++k) node.operand_ids[k] = renumbered(node.operand_ids[k]);
    part.graph.add(node);
  }
  for (const NodeId output : outputs) part.graph.outputs.push_back(renumbered(output));
  std::ranges::sort(part.graph.outputs);
  return part;
}

}  // namespace ingot::fusion
