#include "runtime/jit/size_history.hpp"

#include <algorithm>
#include <set>

namespace ingot::runtime {
namespace {

using codegen::Sizes;

// Past this, the history starts afresh.
constexpr std::size_t max_structures = 16384;
constexpr std::int64_t min_bytes_to_specialize = std::int64_t{1} << 20;
constexpr std::int64_t min_multiplications_to_specialize = std::int64_t{1} << 20;
// A loop that walks through a tensor would otherwise get a kernel for each of its steps.
constexpr std::size_t max_exact_offsets = 8;

bool is_worth_specializing(const fusion::Optimization& optimization, std::int64_t launches = 1) {
  const ir::Graph& graph = optimization.graph;
  return std::ranges::any_of(graph.nodes, [&](const ir::Node& node) {
    if (node.bytes() >= min_bytes_to_specialize / launches) return true;
    return node.op == ir::Op::Matmul &&
           node.size() * graph[node.operand_ids[0]].shape[-1] >= min_multiplications_to_specialize / launches;
  });
}

/// Equal for graphs that differ only in where their slices start.
ir::Hash key_without_offsets(const ir::Graph& graph) {
  ir::Words words;
  for (ir::Node node : graph.nodes) {
    if (node.op == ir::Op::Slice) node.start = 0;
    ir::append_structure(words, node, node.op, node.operand_ids);
    ir::append_sizes(words, node, node.op);
  }
  return ir::hash(words);
}

}  // namespace

std::vector<Choice> specialized(const Blueprint& blueprint) {
  const std::vector<fusion::Optimization>& steps = blueprint.plan.optimizations;
  std::vector<Choice> choices = blueprint.choices;
  std::map<ir::Hash, std::vector<std::size_t>> families;
  for (std::size_t step = 0; step < steps.size(); ++step) {
    if (choices[step].sizes == Sizes::Generic) families[key_without_offsets(steps[step].graph)].push_back(step);
  }
  bool is_worth_it = false;
  for (const auto& [key, family] : families) {
    std::set<GraphKey> distinct;
    for (const std::size_t step : family) distinct.insert(GraphKey::of(steps[step].graph));
    for (const std::size_t step : family)
      choices[step].sizes = distinct.size() > max_exact_offsets ? Sizes::Sliding : Sizes::Exact;
    is_worth_it |= is_worth_specializing(steps[family[0]], std::ssize(family));
  }
  return is_worth_it ? choices : blueprint.choices;
}

Sizes SizeHistory::choose(const fusion::Optimization& optimization, const Preparation& preparation) {
  if (preparation.specialization == Specialization::Always) return Sizes::Exact;
  if (preparation.specialization == Specialization::Never) return Sizes::Generic;
  if (preparation.is_deterministic) return is_worth_specializing(optimization) ? Sizes::Exact : Sizes::Generic;

  const auto [structure, extents] = GraphKey::of(optimization.graph);
  const std::scoped_lock lock(mutex_);
  if (first_extents_.size() >= max_structures) first_extents_.clear();
  return first_extents_.try_emplace(structure, extents).first->second == extents ? Sizes::Exact : Sizes::Generic;
}

}  // namespace ingot::runtime
