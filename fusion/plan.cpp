#include "fusion/plan.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "fusion/attention_gradients.hpp"
#include "fusion/column_sums.hpp"
#include "fusion/grouping.hpp"
#include "fusion/layouts.hpp"
#include "fusion/norms.hpp"
#include "fusion/order.hpp"
#include "fusion/product_reductions.hpp"
#include "fusion/recomputing.hpp"
#include "fusion/row_scans.hpp"
#include "fusion/simplify.hpp"
#include "fusion/slices.hpp"
#include "fusion/subgraph.hpp"
#include "fusion/unrolling.hpp"
#include "ir/calls.hpp"
#include "ir/fail.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;

// The part of the graph behind a group's outputs, back to what earlier groups have stored.
Optimization extract(const ir::Graph& graph, const Group& group, const std::vector<bool>& is_stored) {
  Subgraph part = subgraph(graph, group.outputs, [&](NodeId id) { return is_stored[id]; });
  Optimization result{std::move(part.graph), {}, ir::no_node, std::move(part.sources), {}};
  for (NodeId id = 0; id < result.graph.size(); ++id) {
    const ir::Op op = result.graph[id].op;
    if (ir::is_reduction(op) || (ir::is_scan(op) && group.scans)) {
      result.domain = group.domain;
    } else if (ir::is_anchor(op)) {
      result.anchor = id;
    }
  }
  return result;
}

// Column sums that found no work on rows to join are an ordinary reduction.
void settle_domain(Optimization& optimization) {
  const ir::Graph& graph = optimization.graph;
  const std::vector<NodeId> sums = side_reductions(optimization);
  const auto reductions = std::ranges::count_if(graph.nodes, ir::is_reduction, &ir::Node::op);
  if (sums.empty() || reductions > std::ssize(sums)) return;
  const bool has_row_outputs = std::ranges::any_of(graph.outputs, [&](NodeId id) {
    return !ir::is_reduction(graph[id].op) && graph[id].size() != graph[graph[sums[0]].operand_ids[0]].size();
  });
  if (!has_row_outputs) optimization.domain = Domain(graph, graph[sums[0]]);
}

// A scan that found nothing to share its rows with has a schedule of its own, which need not hold them.
void settle_scan(Optimization& optimization) {
  const ir::Graph& graph = optimization.graph;
  if (!scans_in_rows(optimization) || std::ranges::count_if(graph.nodes, ir::needs_schedule, &ir::Node::op) > 1) return;
  if (root_sizes(graph).size() > 1 || !backward_scans(optimization).empty()) return;
  optimization.domain.reset();
  optimization.anchor =
      static_cast<NodeId>(std::ranges::find_if(graph.nodes, ir::is_scan, &ir::Node::op) - graph.nodes.begin());
}

Plan extract_all(const ir::Graph& graph, const Grouping& grouping) {
  Plan result;
  std::vector<bool> is_stored(graph.nodes.size());
  for (const Group& group : grouping.groups) {
    result.optimizations.push_back(extract(graph, group, is_stored));
    settle_domain(result.optimizations.back());
    settle_scan(result.optimizations.back());
    result.causes.emplace_back();
    for (const NodeId output : std::set(group.outputs.begin(), group.outputs.end())) {
      is_stored[output] = true;
      result.causes.back().push_back(grouping.causes[output]);
    }
  }
  return result;
}

void add_copy(NodeId original, Rewritten& rewritten, Simplified& simplified) {
  const ir::Node node = simplified.graph[original];
  rewritten.graph.add(node);
  rewritten.origins.push_back(rewritten.origins[original]);
  simplified.holder.push_back(simplified.graph.add(node));
}

void reorder(Plan& plan, const std::vector<std::size_t>& order) {
  Plan result;
  for (const std::size_t step : order) {
    result.optimizations.push_back(std::move(plan.optimizations[step]));
    result.causes.push_back(std::move(plan.causes[step]));
  }
  plan = std::move(result);
}

// The caller knows only the nodes of its own graph.
void restore_names(const Rewritten& rewritten, Plan& plan) {
  Storage& storage = plan.storage;
  for (Optimization& optimization : plan.optimizations) {
    for (NodeId& source : optimization.sources) {
      optimization.slots.push_back(storage.slot_of[source]);
      source = rewritten.origins[source];
    }
  }
  for (NodeId& result : storage.results) result = rewritten.origins[result];
  for (Storage::Slot& slot : storage.slots) {
    if (slot.input != ir::no_node) slot.input = rewritten.origins[slot.input];
  }
  const std::vector<int> slot_of = std::exchange(storage.slot_of, {});
  for (const NodeId id : rewritten.renamed) storage.slot_of.push_back(slot_of[id]);
}

}  // namespace

Plan plan(const ir::Graph& graph, const ir::Target& target, const std::vector<bool>& alone, Epilogues epilogues) {
  if (ir::has_calls(graph)) fail(Error::Kind::Unsupported, "a graph with custom calls is planned only as it runs");
  Rewritten rewritten = sink_permutes(recompute_scores(graph, target, alone), alone);
  rewritten = unroll_reductions(split_products(std::move(rewritten), alone), alone);
  Simplified simplified = simplify(rewritten.graph);
  const std::vector<bool> is_alone = rewritten.for_new_nodes(alone);

  Grouping grouping = form_groups(simplified.graph, target, is_alone, epilogues);
  Plan result = extract_all(simplified.graph, grouping);
  if (move_norms_into_products(simplified.graph, target, result.optimizations, grouping.groups))
    result = extract_all(simplified.graph, grouping);
  if (epilogues == Epilogues::Any &&
      move_reductions_into_products(simplified.graph, target, result.optimizations, grouping))
    result = extract_all(simplified.graph, grouping);
  const Recomputed recomputed = recompute_idle_values(simplified.graph, target, is_alone, result);
  for (const NodeId original : recomputed.originals) add_copy(original, rewritten, simplified);
  reorder(result, recomputed.order);
  reorder(result, order_to_free_memory(simplified.graph, result.optimizations));
  result.storage = assign_storage(rewritten, simplified.holder, result.optimizations);
  restore_names(rewritten, result);
  return result;
}

}  // namespace ingot::fusion
