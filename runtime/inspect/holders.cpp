#include "runtime/inspect/holders.hpp"

#include <algorithm>
#include <optional>

#include "ir/fail.hpp"
#include "ir/origin.hpp"

namespace ingot::runtime::inspect {
namespace {

using ir::NodeId;
using ir::Op;

/// The last held value that is `base`, or would be computed from it when it is read.
NodeId find_holder(const ir::Graph& graph, const fusion::Storage& storage, NodeId base) {
  std::vector<bool> is_result(graph.nodes.size()), needs_base(graph.nodes.size());
  for (const NodeId result : storage.results) is_result[result] = true;
  needs_base[base] = true;
  NodeId holder = graph[base].held ? base : ir::no_node;
  for (NodeId id = base + 1; id < graph.size(); ++id) {
    if (is_result[id] && !ir::is_view(graph[id].op)) continue;
    needs_base[id] = std::ranges::any_of(graph[id].operands(), [&](NodeId operand) { return needs_base[operand]; });
    if (needs_base[id] && graph[id].held && !is_result[id]) holder = id;
  }
  return holder;
}

std::optional<std::size_t> later_reader(const fusion::Plan& plan, std::size_t step, NodeId base) {
  for (std::size_t later = step + 1; later < plan.optimizations.size(); ++later) {
    const fusion::Optimization& other = plan.optimizations[later];
    for (NodeId id = 0; id < other.graph.size(); ++id) {
      if (other.graph[id].op == Op::Input && other.sources[id] == base) return later;
    }
  }
  return std::nullopt;
}

/// The Input of an update's optimization that its base merely is, or no_node if the base is computed.
NodeId stored_base(const fusion::Optimization& update) {
  const ir::Graph& graph = update.graph;
  NodeId base = graph[update.anchor].operand_ids[0];
  while (graph[base].op == Op::Reshape || graph[base].op == Op::Barrier) base = graph[base].operand_ids[0];
  return graph[base].op == Op::Input ? base : ir::no_node;
}

std::string cause_of_copy(const ir::Graph& graph, const fusion::Plan& plan, std::size_t step,
                          std::span<const Standing> standings) {
  const fusion::Optimization& update = plan.optimizations[step];
  const NodeId base = update.sources[stored_base(update)];
  if (const NodeId holder = find_holder(graph, plan.storage, base); holder != ir::no_node) {
    const char* who = standings.empty() || !standings[holder].is_saved ? "a tensor" : "a gradient tape";
    if (holder == base) return fmt::format("{} still holds the old value", who);
    return fmt::format("{} holds {}, which needs the old value", who, describe(graph[holder]));
  }
  if (const std::optional later = later_reader(plan, step, base))
    return fmt::format("kernel {} reads the old value afterwards", *later + 1);
  if (std::ranges::count(plan.storage.results, base) > 0) return "the old value is a result too";
  if (graph[base].op == Op::Input && !graph[base].disposable) {
    return "something else holds its buffer: a reshaped tensor, a program's constant or output, or a program's caller";
  }
  return graph[base].size() == 1 ? "it has only one element" : "the indices or the new values are read from it";
}

}  // namespace

std::string describe(const ir::Node& node) {
  std::string text = ir::to_string(node.dtype, node.shape);
  if (*node.origin.operation != '\0') text += fmt::format(" from {}", node.origin.operation);
  const std::string place = ir::place_of(node.origin);
  return place.empty() ? text : fmt::format("{} ({})", text, place);
}

bool is_in_place(const fusion::Optimization& update) {
  const NodeId base = stored_base(update);
  return base != ir::no_node && update.slots[base] == update.slots[update.anchor];
}

std::string describe_update(const ir::Graph& graph, const fusion::Plan& plan, std::size_t step,
                            std::span<const Standing> standings) {
  const fusion::Optimization& update = plan.optimizations[step];
  if (is_in_place(update)) return "in place";
  const NodeId base = stored_base(update);
  if (base == ir::no_node) return "first computes the whole of its base, which is not stored";
  return fmt::format("copies {}, because {}", describe(update.graph[base]),
                     cause_of_copy(graph, plan, step, standings));
}

}  // namespace ingot::runtime::inspect
