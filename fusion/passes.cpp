#include "fusion/passes.hpp"

#include <algorithm>

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

// An infinite element makes the parts' sums NaN. That is right only about a centre that is infinite too.
bool is_mean(const ir::Graph& graph, NodeId id, NodeId sum) {
  const auto behind_any_casts = [&](NodeId node) {
    while (graph[node].op == Op::Reshape || graph[node].op == Op::Cast) node = graph[node].operand_ids[0];
    return node;
  };
  const ir::Node& node = graph[behind_any_casts(id)];
  return (node.op == Op::Div || node.op == Op::Mul) && behind_any_casts(node.operand_ids[0]) == sum &&
         ir::is_constant(graph[node.operand_ids[1]].op);
}

// Whether its centre is known in time is the caller's to check.
std::optional<CentredSum> as_centred_sum(const Optimization& optimization, NodeId id) {
  const ir::Graph& graph = optimization.graph;
  if (graph[id].op != Op::Sum || (graph[id].dtype != DType::F32 && graph[id].dtype != DType::F64)) return {};
  const ir::Node& term = graph[graph[id].operand_ids[0]];
  const bool squares = term.op == Op::Mul && term.operand_ids[0] == term.operand_ids[1];
  if (!squares && term.op != Op::Exp) return {};
  const ir::Node& difference = graph[term.operand_ids[0]];
  if (difference.op != Op::Sub || graph[difference.operand_ids[1]].size() != optimization.domain->rows()) return {};
  for (NodeId leader = 0; leader < id; ++leader) {
    const ir::Node& node = graph[leader];
    const bool leads =
        squares ? node.op == Op::Sum && is_mean(graph, difference.operand_ids[1], leader) : node.op == Op::ReduceMax;
    if (leads && node.operand_ids[0] == difference.operand_ids[0]) return CentredSum{id, term.operand_ids[0], leader};
  }
  return {};
}

Passes find_passes(const Optimization& optimization, bool centres) {
  const ir::Graph& graph = optimization.graph;
  Passes result;
  std::vector<std::size_t> passes_before(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    std::size_t& before = passes_before[id];
    for (const ir::NodeId operand : graph[id].operands()) before = std::max(before, passes_before[operand]);
    if (!ir::is_reduction(graph[id].op) && !ir::is_scan(graph[id].op)) continue;
    if (const std::optional<CentredSum> centred = centres ? as_centred_sum(optimization, id) : std::nullopt) {
      const ir::Node& difference = graph[centred->difference];
      const std::size_t pass = passes_before[difference.operand_ids[0]];
      if (passes_before[centred->leader] == pass + 1 && passes_before[difference.operand_ids[1]] == pass + 1) {
        result.passes[pass].centred.push_back(*centred);
        continue;
      }
    }
    if (result.passes.size() == before) result.passes.emplace_back();
    Pass& pass = result.passes[before++];
    (ir::is_scan(graph[id].op) ? pass.scans : pass.reductions).push_back(id);
  }

  std::vector<ir::NodeId> element_outputs;
  for (const NodeId id : graph.outputs) {
    const bool is_row = graph[id].size() == optimization.domain->rows();
    (is_row ? result.row_outputs : element_outputs).push_back(id);
    if (!is_row && passes_before[id] == result.passes.size()) result.passes.emplace_back();
  }
  result.passes.back().outputs = std::move(element_outputs);
  return result;
}

}  // namespace

Passes order_passes(const Optimization& optimization, bool centres) {
  Passes plain = find_passes(optimization, false);
  if (!centres) return plain;
  Passes centred = find_passes(optimization, true);
  return centred.passes.size() < plain.passes.size() ? centred : plain;
}

}  // namespace ingot::fusion
