#include "fusion/row_scans.hpp"

#include <algorithm>

#include "ir/add_once.hpp"

namespace ingot::fusion {

using ir::NodeId;

std::optional<Domain> rows_of_scan(const ir::Node& scan, const ir::Target& target) {
  // Narrower subgroups would pass nearly every total through memory.
  constexpr int min_subgroup_size = 8;
  if (!ir::is_scan(scan.op) || target.kind != ir::Target::Kind::Gpu || target.subgroup_size < min_subgroup_size)
    return {};
  const std::int64_t length = scan.shape[scan.axis];
  if (length < 2 || length > max_held_columns(target) || ir::stride_of(scan.shape, scan.axis) > 1) return {};
  return Domain(scan.shape, ir::Bits{1} << scan.axis);
}

ir::Index mirrored(const Domain& domain, ir::Indices& indices, ir::Index at) {
  const std::int64_t columns = domain.columns();
  const ir::Index column = indices.multiply_add(indices.modulo(at, columns), -1, indices.constant(columns - 1));
  return domain.element(indices, domain.row_of(indices, at), column);
}

std::vector<NodeId> backward_scans(const Optimization& optimization) {
  const ir::Graph& graph = optimization.graph;
  const Domain& domain = *optimization.domain;
  ir::Indices indices;
  const ir::Index at = indices.variable(domain.size());
  std::vector<NodeId> found;
  const auto follow = [&](NodeId root, ir::Index index) {
    if (graph[root].size() != domain.size()) return;
    for (const Access& read : reads(graph, indices, std::array{root}, index)) {
      if (ir::is_scan(graph[read.input].op) && read.index != at) ir::add_once(found, read.input);
    }
  };
  for (const NodeId output : graph.outputs) follow(output, at);
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (!ir::needs_schedule(graph[id].op)) continue;
    follow(graph[id].operand_ids[0], std::ranges::count(found, id) > 0 ? mirrored(domain, indices, at) : at);
  }
  return found;
}

bool scans_in_rows(const Optimization& optimization) {
  return optimization.domain && std::ranges::any_of(optimization.graph.nodes, ir::is_scan, &ir::Node::op);
}

}  // namespace ingot::fusion
