#include "fusion/simplify.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/hash.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

bool keeps_bytes(const ir::Graph& graph, const ir::Node& node) {
  if (!ir::is_view(node.op) || node.size() != graph[node.operand_ids[0]].size()) return false;
  if (node.op == Op::Unfold) return false;
  if (node.op == Op::Slice) return node.step == 1 || node.shape[node.axis] == 1;
  return node.op != Op::Permute || moves_only_unit_axes(node.shape, node.permutation());
}

bool may_merge(const ir::Node& node) {
  return node.op != Op::Input && node.op != Op::Number && node.op != Op::Barrier && !ir::checks_indices(node.op) &&
         !node.is_apart;
}

}  // namespace

bool moves_only_unit_axes(const Shape& shape, const Dims& order) {
  std::int64_t previous = -1;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] > 1 && std::exchange(previous, order[axis]) > order[axis]) return false;
  }
  return true;
}

Simplified simplify(const ir::Graph& graph) {
  Simplified result{{graph.nodes, {}}, std::vector<NodeId>(graph.nodes.size())};
  std::vector<NodeId> same_as(graph.nodes.size());
  std::map<ir::Hash, NodeId> seen;
  ir::Words key;
  for (NodeId id = 0; id < graph.size(); ++id) {
    ir::Node& node = result.graph.nodes[id];
    for (int k = 0; k < node.arity(); ++k) node.operand_ids[k] = same_as[node.operand_ids[k]];
    same_as[id] = id;
    if (may_merge(node)) {
      key.clear();
      ir::append_structure(key, node, node.op, node.operand_ids);
      ir::append_sizes(key, node, node.op);
      same_as[id] = seen.try_emplace(ir::hash(key), id).first->second;
    }
    result.holder[id] = keeps_bytes(graph, node) ? result.holder[node.operand_ids[0]] : same_as[id];
  }

  std::vector<NodeId>& outputs = result.graph.outputs;
  for (const NodeId output : graph.outputs) {
    if (graph[result.holder[output]].op != Op::Input) outputs.push_back(result.holder[output]);
  }
  std::ranges::sort(outputs);
  outputs.erase(std::ranges::unique(outputs).begin(), outputs.end());
  return result;
}

}  // namespace ingot::fusion
