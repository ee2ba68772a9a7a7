#include <algorithm>

#include "codegen/schedule/cpu/schedules.hpp"

namespace ingot::codegen {
namespace {

// What combining the lanes of one reduction adds to a row, in instructions. Most of it overlaps with the next rows.
constexpr double fold_cost = 2;
// A patch shares its loads and has no index arithmetic for its columns, neither of which these costs count.
constexpr double patch_allowance = 2;

}  // namespace

Schedule schedule_cpu(const Problem& problem) {
  if (problem.optimization.anchor != ir::no_node) {
    const ir::Op op = problem.graph()[problem.optimization.anchor].op;
    if (op == ir::Op::Matmul) return cpu::schedule_product(problem);
    if (ir::is_update(op)) return cpu::schedule_update(problem);
    return ir::is_scan(op) ? cpu::schedule_scan(problem) : cpu::schedule_sort(problem);
  }
  if (!problem.optimization.domain) return cpu::schedule_pointwise(problem);

  const fusion::Domain& domain = *problem.optimization.domain;
  const ir::Graph& graph = problem.graph();
  const std::vector<ir::NodeId> roots = fusion::roots_of_size(graph, domain.size());
  const cpu::Runs columns = cpu::choose_runs(problem, roots, domain.columns(), [&](ir::Indices& indices, ir::Index at) {
    return domain.element(indices, indices.variable(domain.rows()), at);
  });
  const cpu::Runs rows = cpu::choose_runs(problem, roots, domain.rows(), [&](ir::Indices& indices, ir::Index at) {
    return domain.element(indices, at, indices.variable(domain.columns()));
  });

  const auto reductions = std::ranges::count_if(graph.nodes, ir::is_reduction, &ir::Node::op);
  const double folding = fold_cost * static_cast<double>(reductions) / static_cast<double>(domain.columns());
  if (auto patches = cpu::schedule_patches(problem, patch_allowance * std::min(rows.cost, columns.cost + folding)))
    return std::move(*patches);
  if (domain.rows() > 1 && rows.cost < columns.cost + folding) return cpu::schedule_across_rows(problem, rows);
  if (cpu::fits_one_vector(problem, columns)) return cpu::schedule_short_rows(problem, columns);
  return cpu::schedule_along_rows(problem, columns);
}

}  // namespace ingot::codegen
