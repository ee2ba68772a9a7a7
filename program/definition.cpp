#include "program/definition.hpp"

#include <set>

namespace ingot::program {

void mark_outputs(Definition& definition) {
  std::set<ir::NodeId> computed;
  for (const auto& [port, node] : definition.outputs) {
    if (node != ir::no_node && definition.graph[node].op != ir::Op::Input) computed.insert(node);
  }
  definition.graph.outputs.assign(computed.begin(), computed.end());
}

ir::Graph graph_to_run(const Definition& definition, const std::vector<bool>& may_overwrite) {
  ir::Graph graph = definition.graph;
  for (std::size_t i = 0; i < definition.inputs.size(); ++i) {
    if (may_overwrite[i]) graph.nodes[definition.inputs[i].node].disposable = true;
  }
  return graph;
}

std::vector<bool> overwritable_inputs(const Definition& definition) {
  std::set<ir::NodeId> kept{ir::no_node};
  for (const Terminal& output : definition.outputs) kept.insert(output.node);
  std::vector<bool> overwritable;
  overwritable.reserve(definition.inputs.size());
  for (const Terminal& input : definition.inputs) overwritable.push_back(!kept.contains(input.node));
  return overwritable;
}

std::array<std::vector<bool>, 2> usual_overwrites(const Definition& definition) {
  return {overwritable_inputs(definition), std::vector(definition.inputs.size(), false)};
}

}  // namespace ingot::program
