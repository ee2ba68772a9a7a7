#include "fusion/rewritten.hpp"

#include <utility>

namespace ingot::fusion {

using ir::NodeId;

std::vector<bool> Rewritten::for_new_nodes(const std::vector<bool>& marks) const {
  std::vector<bool> result;
  result.reserve(origins.size());
  for (const NodeId origin : origins) result.push_back(marks[origin]);
  return result;
}

NodeId Rewritten::add(const ir::Node& node, NodeId origin) {
  origins.push_back(origin);
  return graph.add(node);
}

ir::Node Rewritten::with_new_operands(ir::Node node) const {
  for (int k = 0; k < node.arity(); ++k) node.operand_ids[k] = renamed[node.operand_ids[k]];
  return node;
}

Rewritten Rewritten::finish(const ir::Graph& old) && {
  for (const NodeId output : old.outputs) graph.outputs.push_back(renamed[output]);
  return std::move(*this);
}

Rewritten Rewritten::finish(const Rewritten& earlier) && {
  Rewritten result = std::move(*this).finish(earlier.graph);
  for (NodeId& origin : result.origins) origin = earlier.origins[origin];
  const std::vector<NodeId> latest = std::exchange(result.renamed, {});
  for (const NodeId id : earlier.renamed) result.renamed.push_back(latest[id]);
  return result;
}

}  // namespace ingot::fusion
