#include "fusion/permutes.hpp"

#include <algorithm>

#include "fusion/optimization.hpp"
#include "fusion/products.hpp"
#include "fusion/simplify.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

/// Whether a node's elements are windows, or elementwise work on them.
bool passes_windows(const ir::Node& node) { return ir::is_view(node.op) || ir::is_scalar(node.op); }

/// The Permutes in front of windows that are reduced, as a depthwise convolution's are.
std::vector<bool> find_permutes_of_windows(const ir::Graph& graph) {
  enum class Fate : std::uint8_t { None, Reduced, Unfolded };
  std::vector<Fate> fates(graph.nodes.size());
  std::vector<bool> found(graph.nodes.size());
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const ir::Node& node = graph[id];
    Fate fate = ir::is_view(node.op) || node.op == Op::Concat ? fates[id] : Fate::None;
    if (ir::is_reduction(node.op) || (passes_windows(node) && fates[id] == Fate::Reduced)) fate = Fate::Reduced;
    if (node.op == Op::Unfold && fate != Fate::None) fate = Fate::Unfolded;
    for (const NodeId operand : node.operands()) {
      const bool is_passed = ir::is_scalar(node.op) && graph[operand].size() == node.size();
      fates[operand] = std::max({fates[operand], fate, is_passed ? fates[id] : Fate::None});
    }
    found[id] = node.op == Op::Permute && fate == Fate::Unfolded && graph[node.operand_ids[0]].op != Op::Unfold;
  }
  return found;
}

/// Whether a reduction is large, and takes or keeps several axes, whose order it must then follow through memory.
bool reduces_planes(const ir::Graph& graph, const ir::Node& node) {
  constexpr std::int64_t min_elements = 1 << 16;
  if (!ir::is_reduction(node.op) || ir::is_arg_reduction(node.op)) return false;
  const ir::Node& operand = graph[node.operand_ids[0]];
  const auto is_long = [&](std::int64_t axis) { return operand.shape[static_cast<int>(axis)] > 1; };
  const auto kept = std::ranges::count_if(node.shape, [](std::int64_t extent) { return extent > 1; });
  return operand.size() >= min_elements && (kept > 1 || std::ranges::count_if(node.reduced_axes(), is_long) > 1);
}

/// Other than by putting the elements of windows there.
bool turns_last_axis(const ir::Graph& graph, const ir::Node& node) {
  return node.op == Op::Permute && node.permuted_axis(node.rank() - 1) != node.rank() - 1 &&
         graph[behind_turns(graph, node.operand_ids[0])].op != Op::Unfold;
}

/// Marks the Permutes in front of such a reduction, if they move the last axis of everything large that it reads.
void mark_permutes_of_planes(const ir::Graph& graph, std::vector<bool>& marks) {
  std::vector<bool> is_turned, is_reduced(graph.nodes.size());
  for (const ir::Node& node : graph.nodes) {
    const auto is_large = [&](NodeId id) { return graph[id].size() == node.size(); };
    const auto agrees = [&](NodeId id) { return is_turned[id] || !is_large(id); };
    if (node.op == Op::Permute) {
      is_turned.push_back(turns_last_axis(graph, node));
    } else if (node.op == Op::Slice) {
      is_turned.push_back(is_turned[node.operand_ids[0]]);
    } else {
      is_turned.push_back(keeps_elements(node) && std::ranges::any_of(node.operands(), is_large) &&
                          std::ranges::all_of(node.operands(), agrees));
    }
  }
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const ir::Node& node = graph[id];
    if (!is_reduced[id] && !reduces_planes(graph, node)) continue;
    if (node.op == Op::Permute) marks[id] = true;
    for (const NodeId operand : node.operands()) {
      if (is_turned[operand] && graph[operand].size() >= node.size()) is_reduced[operand] = true;
    }
  }
}

/// Marks the Permutes of a last axis behind which it moves again, or whole lines are gathered or scattered. So what is
/// done to a channels-last image stays channels-last.
void mark_passing_turns(const ir::Graph& graph, std::vector<bool>& marks) {
  std::vector<bool> is_awaited(graph.nodes.size());
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const ir::Node& node = graph[id];
    const bool turns = turns_last_axis(graph, node);
    if (turns && is_awaited[id]) marks[id] = true;
    if (node.op == Op::Gather) is_awaited[node.operand_ids[0]] = true;
    if (node.op == Op::ScatterAdd) is_awaited[node.operand_ids[2]] = true;
    if (!turns && (!is_awaited[id] || ir::is_anchor(node.op))) continue;
    for (const NodeId operand : node.operands()) is_awaited[operand] = true;
  }
}

}  // namespace

std::vector<NodeId> find_leading_permutes(const ir::Graph& graph) {
  std::vector<NodeId> permutes(graph.nodes.size(), ir::no_node);
  for (const ir::Node& node : graph.nodes) {
    if (node.op != Op::Matmul) continue;
    NodeId id = node.operand_ids[0];
    while (graph[id].op == Op::Reshape) id = graph[id].operand_ids[0];
    const ir::Node& view = graph[id];
    if (view.op != Op::Permute || view.permuted_axis(view.rank() - 1) != view.rank() - 1) continue;
    const NodeId source = view.operand_ids[0];
    const bool merges_axes = graph[node.operand_ids[0]].shape[-1] > view.shape[-1];
    if (merges_axes && graph[source].op == Op::Matmul && !graph.is_output(source) &&
        !moves_only_unit_axes(view.shape, view.permutation())) {
      permutes[source] = id;
    }
  }
  return permutes;
}

std::vector<bool> find_sinking_permutes(const ir::Graph& graph) {
  std::vector<bool> sinks = find_permutes_of_windows(graph), follows = find_product_followers(graph), has_windows;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const ir::Node& node = graph[id];
    const auto any_operand = [&](const std::vector<bool>& marks) {
      return std::ranges::any_of(
          node.operands(), [&](NodeId operand) { return marks[operand] && graph[operand].size() >= node.size(); });
    };
    has_windows.push_back(node.op == Op::Unfold || (passes_windows(node) && any_operand(has_windows)));
    if (ir::is_reduction(node.op) ? any_operand(has_windows) : keeps_elements(node) && any_operand(follows))
      follows[id] = true;
    if (node.op == Op::Permute && any_operand(follows)) sinks[id] = true;
  }
  mark_permutes_of_planes(graph, sinks);
  mark_passing_turns(graph, sinks);
  return sinks;
}

}  // namespace ingot::fusion
