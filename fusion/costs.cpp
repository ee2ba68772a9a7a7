#include "fusion/costs.hpp"

#include <algorithm>

namespace ingot::fusion {
namespace {

// Shared subexpressions are counted once for each path to them, so the sums need a ceiling.
constexpr double max_instructions = 1000, max_bytes = 256;
// A kernel that waits for memory has about this many instructions to spare for each element.
constexpr double hidden_instructions = 6;
// A value this dear with several consumers is stored if it would be repeated, so that they need not be as well.
constexpr double max_shared_instructions = 24;

std::vector<int> count_consumers(const ir::Graph& graph) {
  std::vector<int> counts(graph.nodes.size());
  for (const ir::Node& node : graph.nodes) {
    for (const ir::NodeId operand : node.operands()) ++counts[operand];
  }
  return counts;
}

}  // namespace

Costs::Costs(const ir::Graph& graph, const ir::Target& target) : graph_(graph), target_(target) {
  const std::vector<int> consumers = count_consumers(graph);
  costs_.reserve(graph.nodes.size());
  for (ir::NodeId id = 0; id < graph.size(); ++id) {
    const ir::Node& node = graph[id];
    Cost cost{static_cast<double>(ir::info(node.op).cost), 0, node.op == ir::Op::RandomBits, is_function_of_bool(node)};
    for (int k = 0; k < node.arity(); ++k) {
      const ir::NodeId operand_id = node.operand_ids[k];
      if (k > 0 && operand_id == node.operand_ids[k - 1]) continue;
      const ir::Node& operand = graph[operand_id];
      const bool is_dear = ir::is_scalar(operand.op) && consumers[operand_id] > 1 &&
                           costs_[operand_id].instructions > max_shared_instructions;
      const bool is_loaded =
          is_dear || operand.op == ir::Op::Input || ir::needs_schedule(operand.op) || graph.is_output(operand_id);
      const Cost loading{0, stands_for_bool(operand_id) ? 1 : static_cast<double>(ir::size_of(operand.dtype))};
      Cost each = is_loaded ? loading : costs_[operand_id];
      // A shared value is stored before it costs more to read, so a residual sum does not carry all its terms along.
      if (consumers[operand_id] > 1) each.bytes = std::min(each.bytes, loading.bytes);
      const double share = std::min(1.0, static_cast<double>(operand.size()) / static_cast<double>(node.size()));
      cost.instructions += each.instructions * (node.op == ir::Op::Concat || operand.size() == 1 ? share : 1);
      cost.bytes += each.bytes * share;
      cost.draws |= draws(operand_id) && operand.size() == node.size() && !ir::needs_schedule(node.op);
    }
    cost.instructions = std::min(cost.instructions, max_instructions);
    cost.bytes = std::min(cost.bytes, max_bytes);
    costs_.push_back(cost);
  }
}

bool Costs::is_function_of_bool(const ir::Node& node) const {
  const auto is_number = [&](ir::NodeId id) { return graph_[id].size() == 1; };
  const auto is_bool = [&](ir::NodeId id) {
    return graph_[id].size() == node.size() && (graph_[id].dtype == DType::Bool || stands_for_bool(id));
  };
  const bool is_cheap = node.op == ir::Op::Select || node.op == ir::Op::Cast || node.op == ir::Op::Mul;
  return is_cheap && node.dtype != DType::Bool && std::ranges::any_of(node.operands(), is_bool) &&
         std::ranges::count_if(node.operands(), is_number) == node.arity() - 1;
}

bool Costs::is_cheaper_to_store(ir::NodeId id, const Reuse& reuse) const {
  const Cost& cost = costs_[id];
  const auto size = static_cast<double>(graph_[id].size());
  const double repeats = reuse.evaluations - size;
  if (repeats <= 0) return false;

  const double arithmetic = repeats * (cost.instructions - hidden_instructions) / target_.instructions_per_second;
  const double rereading = std::min(repeats, size * (reuse.kernels - 1)) * cost.bytes / target_.bytes_per_second;
  const int transfers = reuse.kernels + (reuse.has_own_launch ? 1 : 0);
  const double storing = static_cast<double>(graph_[id].bytes()) * transfers / target_.bytes_per_second +
                         (reuse.has_own_launch ? target_.launch_seconds : 0);
  return storing < std::max(arithmetic, rereading);
}

// A CPU masks and guards each load behind a Concat, where a GPU shares that work among a patch of results.
bool Costs::is_cheaper_to_store_padded(ir::NodeId id, std::int64_t evaluations) const {
  constexpr std::int64_t min_size = 1 << 14, min_repeats = 5;
  const std::int64_t size = graph_[id].size();
  return target_.kind == ir::Target::Kind::Cpu && size >= min_size && evaluations / size >= min_repeats;
}

}  // namespace ingot::fusion
