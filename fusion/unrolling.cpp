#include "fusion/unrolling.hpp"

#include <algorithm>

#include "ir/combining.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

constexpr std::int64_t max_terms = 4;
// Of the result, over the largest value that it is computed from.
constexpr std::int64_t min_growth = 8;

std::vector<bool> find_unrolled(const ir::Graph& graph, const std::vector<bool>& alone) {
  std::vector<bool> found(graph.nodes.size());
  std::vector<std::int64_t> largest_source(graph.nodes.size(), 1);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const ir::Node& node = graph[id];
    std::int64_t& source = largest_source[id];
    for (const NodeId operand : node.operands()) source = std::max(source, largest_source[operand]);
    if (ir::is_reduction(node.op) && !ir::is_arg_reduction(node.op) && !alone[id]) {
      found[id] = node.reduced_axes().size() == 1 && graph[node.operand_ids[0]].size() / node.size() <= max_terms &&
                  source <= node.size() / min_growth;
    }
    if (node.op == Op::Input || (ir::needs_schedule(node.op) && !found[id])) source = node.size();
  }
  return found;
}

/// Returns the node that has the reduction's value.
NodeId spell_out(ir::Graph& graph, const ir::Node& reduction) {
  const auto add = [&](ir::Primitive primitive, NodeId a = ir::no_node, NodeId b = ir::no_node) {
    primitive.dtype = reduction.dtype;
    primitive.origin = reduction.origin;
    return graph.add({primitive, {a, b, ir::no_node}});
  };
  const NodeId terms = reduction.operand_ids[0];
  const auto axis = static_cast<std::uint8_t>(reduction.reduced_axes()[0]);
  const std::int64_t count = graph[terms].shape[axis];
  // A sum starts at +0.
  NodeId total = reduction.op == Op::Sum ? add({.op = Op::Literal}) : ir::no_node;
  for (std::int64_t i = 0; i < count; ++i) {
    const NodeId term = add({.op = Op::Slice, .axis = axis, .start = i, .step = 1, .shape = reduction.shape}, terms);
    total = total == ir::no_node ? term
                                 : add({.op = ir::combining_op(reduction.op), .shape = reduction.shape}, total, term);
  }
  graph.nodes.back().held = reduction.held;
  graph.nodes.back().is_apart = reduction.is_apart;
  return total;
}

}  // namespace

Rewritten unroll_reductions(Rewritten given, const std::vector<bool>& alone) {
  const std::vector<bool> is_unrolled = find_unrolled(given.graph, given.for_new_nodes(alone));
  if (std::ranges::count(is_unrolled, true) == 0) return given;
  Rewritten result;
  for (NodeId id = 0; id < given.graph.size(); ++id) {
    const ir::Node node = result.with_new_operands(given.graph[id]);
    result.renamed.push_back(is_unrolled[id] ? spell_out(result.graph, node) : result.graph.add(node));
    result.origins.resize(result.graph.nodes.size(), id);
  }
  return std::move(result).finish(given);
}

}  // namespace ingot::fusion
