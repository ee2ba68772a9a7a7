#include "fusion/optimization.hpp"

#include <algorithm>

#include "ir/access.hpp"
#include "ir/add_once.hpp"
#include "ir/walk_back.hpp"

namespace ingot::fusion {
namespace {

std::vector<ir::NodeId> all_roots(const ir::Graph& graph) {
  std::vector<ir::NodeId> roots = graph.outputs;
  for (const ir::Node& node : graph.nodes) {
    if (!ir::needs_schedule(node.op)) continue;
    for (const ir::NodeId operand : node.operands()) ir::add_once(roots, operand);
  }
  return roots;
}

}  // namespace

bool has_norm_in_front(const Optimization& optimization) {
  if (!optimization.domain || optimization.anchor == ir::no_node) return false;
  const ir::Graph& graph = optimization.graph;
  const ir::NodeId left = graph[optimization.anchor].operand_ids[0];
  ir::Indices indices;
  return std::ranges::any_of(reads(graph, indices, std::array{left}, indices.variable(graph[left].size())),
                             [&](const Access& read) { return ir::is_reduction(graph[read.input].op); });
}

bool reduces_products(const Optimization& optimization) {
  return optimization.domain && optimization.anchor != ir::no_node && !has_norm_in_front(optimization);
}

std::vector<Access> reads(const ir::Graph& graph, ir::Indices& indices, std::span<const ir::NodeId> roots,
                          ir::Index at) {
  std::vector<Access> found;
  ir::walk_back(indices, graph, roots, at, [&](ir::NodeId id, ir::Index index) {
    if (graph[id].op != ir::Op::Input && !ir::needs_schedule(graph[id].op)) return ir::all_operands;
    found.push_back({id, index});
    return ir::no_operand;
  });
  std::ranges::reverse(found);
  return found;
}

std::vector<Access> accesses(const ir::Graph& graph, ir::Indices& indices, std::span<const ir::NodeId> roots,
                             ir::Index at) {
  std::vector<Access> found = reads(graph, indices, roots, at);
  std::erase_if(found, [&](const Access& read) { return graph[read.input].op != ir::Op::Input; });
  return found;
}

std::vector<ir::NodeId> inputs_in_step(const ir::Graph& graph, std::span<const ir::NodeId> roots) {
  ir::Indices indices;
  const ir::Index element = indices.variable(graph[roots[0]].size());
  std::vector<ir::NodeId> inputs;
  for (const Access& access : accesses(graph, indices, roots, element)) {
    if (access.index == element) inputs.push_back(access.input);
  }
  return inputs;
}

std::vector<std::vector<ir::NodeId>> find_readers(const ir::Graph& graph) {
  std::vector<std::vector<ir::NodeId>> readers(graph.nodes.size());
  for (ir::NodeId id = graph.size() - 1; id >= 0; --id) {
    if (readers[id].empty() && !graph.is_output(id)) continue;
    for (const ir::NodeId operand : graph[id].operands()) {
      if (readers[operand].empty() || readers[operand].back() != id) readers[operand].push_back(id);
    }
  }
  return readers;
}

ir::NodeId behind_turns(const ir::Graph& graph, ir::NodeId id) {
  while (graph[id].op == ir::Op::Permute || graph[id].op == ir::Op::Reshape) id = graph[id].operand_ids[0];
  return id;
}

ir::Index turned_index(const ir::Graph& graph, ir::Indices& indices, ir::NodeId id, ir::Index at) {
  std::vector<ir::NodeId> chain;
  for (const ir::NodeId base = behind_turns(graph, id); id != base; id = graph[id].operand_ids[0]) chain.push_back(id);
  for (; !chain.empty(); chain.pop_back()) at = ir::viewing_index(indices, graph, graph[chain.back()], at);
  return at;
}

std::vector<ir::NodeId> roots_of_size(const ir::Graph& graph, std::int64_t extent) {
  std::vector<ir::NodeId> roots = all_roots(graph);
  std::erase_if(roots, [&](ir::NodeId root) { return graph[root].size() != extent; });
  return roots;
}

std::vector<std::int64_t> root_sizes(const ir::Graph& graph) {
  std::vector<std::int64_t> sizes;
  for (const ir::NodeId root : all_roots(graph)) ir::add_once(sizes, graph[root].size());
  return sizes;
}

}  // namespace ingot::fusion
