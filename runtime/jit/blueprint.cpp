#include "runtime/jit/blueprint.hpp"

#include <algorithm>

#include "codegen/schedule/unfused.hpp"

namespace ingot::runtime {

GraphKey GraphKey::of(const ir::Graph& graph) {
  ir::Words structure(graph.outputs.begin(), graph.outputs.end());
  ir::Words extents;
  for (const ir::Node& node : graph.nodes) {
    ir::append_structure(structure, node, node.op, node.operand_ids);
    if (node.is_apart) structure.push_back(1);
    ir::append_sizes(extents, node, node.op);
  }
  return {ir::hash(structure), ir::hash(extents)};
}

ir::Hash Blueprint::key() const {
  const auto [structure, extents] = GraphKey::of(*graph);
  const auto pair = [](bool first, bool second) { return (first ? 2U : 0U) | (second ? 1U : 0U); };
  ir::Words words{structure.low, structure.high, extents.low, extents.high, pair(fuse, is_deterministic)};
  for (const ir::Node& node : graph->nodes) words.push_back(pair(node.held, node.disposable));
  return ir::hash(words);
}

codegen::Schedule Blueprint::schedule(std::size_t step, Choice choice) const {
  codegen::Problem problem{plan.optimizations[step], target, choice.sizes, 0, is_deterministic};
  if (choice.variant == unfused_variant) {
    if (std::optional<codegen::Schedule> unfused = codegen::schedule_unfused(problem)) return std::move(*unfused);
  }
  problem.variant = std::max(choice.variant, 0);
  return codegen::schedule(problem);
}

}  // namespace ingot::runtime
