#include "fusion/norms.hpp"

#include <algorithm>
#include <map>

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

// Every workgroup goes through the whole row, and has threads enough for whole subgroups.
constexpr std::int64_t shortest_row = 128, longest_row = 8192;
constexpr int max_operations = 64;
// Narrower subgroups would combine their parts of the row mostly through memory.
constexpr int min_subgroup_size = 8;
// The time that a product's weights may take, in launches. Beside a longer one the norm's launch hardly counts, and
// each of its many workgroups would repeat the norm.
constexpr double max_launches = 2;

// So that a kernel can load all that it needs before it knows the reductions.
bool has_fixed_loads(const ir::Node& node) {
  return node.arity() == 0 || ir::is_scalar(node.op) || ir::is_view(node.op) || ir::is_reduction(node.op);
}

bool is_short_norm(const ir::Graph& graph, const Group& group, const Optimization& step) {
  if (!step.domain || group.is_alone || step.domain->rows() != 1 || group.outputs.size() != 1) return false;
  const NodeId result = group.outputs[0];
  // Reading a part of a large input later could keep an update from overwriting it.
  const auto suits = [](const ir::Node& node) { return has_fixed_loads(node) && node.size() <= longest_row; };
  return step.domain->size() == graph[result].size() && step.graph.size() <= max_operations &&
         std::ranges::all_of(step.graph.nodes, suits) && !graph.is_output(result);
}

// Whether a step multiplies by one row, which alone is made from this node.
bool reads_only_for_row(const Optimization& step, NodeId source) {
  const ir::Graph& graph = step.graph;
  const ir::Node& left = graph[graph[step.anchor].operand_ids[0]];
  if (left.size() != left.shape[-1] || left.size() < shortest_row ||
      graph[step.anchor].size() != graph[step.anchor].shape[-1])
    return false;
  std::vector<bool> is_for_row(graph.nodes.size()), is_for_rest(graph.nodes.size());
  for (const NodeId output : graph.outputs) is_for_rest[output] = true;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const ir::Node& node = graph[id];
    if ((is_for_rest[id] && step.sources[id] == source) || (is_for_row[id] && !has_fixed_loads(node))) return false;
    for (int k = 0; k < node.arity(); ++k) {
      const bool is_row = node.op == Op::Matmul && k == 0;
      if (is_row || is_for_row[id]) is_for_row[node.operand_ids[k]] = true;
      if (!is_row && is_for_rest[id]) is_for_rest[node.operand_ids[k]] = true;
    }
  }
  return true;
}

bool is_brief(const Optimization& step, const ir::Target& target) {
  std::int64_t bytes = 0;
  for (const ir::Node& node : step.graph.nodes)
    bytes += node.op == Op::Matmul ? step.graph[node.operand_ids[1]].bytes() : 0;
  return static_cast<double>(bytes) <= max_launches * target.launch_seconds * target.bytes_per_second;
}

}  // namespace

bool move_norms_into_products(const ir::Graph& graph, const ir::Target& target, std::span<const Optimization> steps,
                              std::vector<Group>& groups) {
  if (target.kind != ir::Target::Kind::Gpu || target.subgroup_size < min_subgroup_size) return false;
  std::map<NodeId, std::vector<std::size_t>> readers;
  std::vector<std::size_t> norms;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const NodeId source : steps[i].sources) {
      if (const auto found = readers.find(source); found != readers.end()) found->second.push_back(i);
    }
    if (!is_short_norm(graph, groups[i], steps[i])) continue;
    norms.push_back(i);
    readers[groups[i].outputs[0]];
  }

  const Groups limits(target);
  for (const std::size_t norm : norms) {
    const NodeId result = groups[norm].outputs[0];
    const auto can_take_it = [&](std::size_t reader) {
      const Group& group = groups[reader];
      return group.products > 0 && !group.attends && !group.is_alone && !group.domain &&
             limits.has_room(group.load + groups[norm].load) && is_brief(steps[reader], target) &&
             reads_only_for_row(steps[reader], result);
    };
    if (!std::ranges::all_of(readers[result], can_take_it)) continue;
    for (const std::size_t reader : readers[result]) groups[reader].domain = steps[norm].domain;
    groups[norm].outputs.clear();
  }
  return std::erase_if(groups, [](const Group& group) { return group.outputs.empty(); }) > 0;
}

}  // namespace ingot::fusion
