#include "fusion/column_sums.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "fusion/products.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;

// With fewer rows than this for each processor, the partial sums weigh as much as the second read that they save.
constexpr std::int64_t min_rows_per_processor = 16;
// Short rows that fill no vectors gain more from being packed, which leaves no registers for the sums.
constexpr std::int64_t max_packed_columns = 256, min_lanes = 4;

/// Nodes that elementwise operations connect, element for element.
class Components {
 public:
  explicit Components(const ir::Graph& graph) : parent_(graph.nodes.size()) {
    std::iota(parent_.begin(), parent_.end(), 0);
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (!keeps_elements(graph[id])) continue;
      for (const NodeId operand : graph[id].operands()) {
        if (graph[operand].size() == graph[id].size()) parent_[find(id)] = find(operand);
      }
    }
  }

  NodeId find(NodeId id) {
    while (parent_[id] != id) id = parent_[id] = parent_[parent_[id]];
    return id;
  }

 private:
  std::vector<NodeId> parent_;
};

}  // namespace

std::vector<NodeId> find_row_partners(const ir::Graph& graph, const ir::Target& target) {
  std::vector<NodeId> partners(graph.nodes.size(), ir::no_node);
  if (target.kind != ir::Target::Kind::Gpu) return partners;
  const std::int64_t max_columns = max_held_columns(target);

  Components components(graph);
  std::map<std::pair<NodeId, std::int64_t>, NodeId> row_reductions;  // by component and columns
  for (const bool along_rows : {true, false}) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (!ir::is_reduction(graph[id].op)) continue;
      const Domain domain(graph, graph[id]);
      const Shape& extents = domain.extents();
      if (extents.size() != 2 || domain.innermost_reduced() != along_rows) continue;
      if (extents[0] < min_rows_per_processor * target.processors || extents[1] > max_columns) continue;
      if (extents[1] <= max_packed_columns && extents[1] % min_lanes != 0) continue;
      const std::pair key{components.find(graph[id].operand_ids[0]), extents[1]};
      if (along_rows) {
        row_reductions.emplace(key, id);
      } else if (graph[id].op == ir::Op::Sum && row_reductions.contains(key)) {
        partners[id] = row_reductions.at(key);
      }
    }
  }
  return partners;
}

std::vector<NodeId> side_reductions(const Optimization& optimization) {
  const ir::Graph& graph = optimization.graph;
  std::vector<NodeId> found = graph.outputs;
  std::erase_if(found, [&](NodeId id) {
    return !ir::is_reduction(graph[id].op) || Domain(graph, graph[id]) == optimization.domain;
  });
  return found;
}

}  // namespace ingot::fusion
