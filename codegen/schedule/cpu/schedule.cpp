#include <algorithm>
#include <numeric>

#include "codegen/schedule/cpu/schedules.hpp"

namespace ingot::codegen {
namespace {

// What combining the lanes of one reduction adds to a row, in instructions. Most of it overlaps with the next rows.
constexpr double fold_cost = 2;
// A patch shares its loads and has no index arithmetic for its columns, neither of which these costs count.
constexpr double patch_allowance = 2;
// Longer pieces of a row are read well enough one at a time.
constexpr std::int64_t longest_piece = 32;
// Shorter ones waste part of each cache line, which these costs do not count.
constexpr double piece_allowance = 1.25;
// Of joining one lane's result to its row's.
constexpr double join_cost = 8;

cpu::Runs runs_of_rows(const Problem& problem, std::span<const ir::NodeId> roots, const fusion::Domain& domain) {
  return cpu::choose_runs(problem, roots, domain.rows(), [&](ir::Indices& indices, ir::Index at) {
    return domain.element(indices, at, indices.variable(domain.columns()));
  });
}

/// Where rows alternate in short pieces, as the groups of a channels-last image do: the domain with those pieces kept.
std::optional<fusion::Domain> with_pieces_kept(const fusion::Domain& domain) {
  const int rank = static_cast<int>(domain.extents().size());
  if (rank < 3 || !domain.innermost_reduced() || domain.innermost_extent(true) > longest_piece) return std::nullopt;
  ir::Bits reduced = 0;
  for (int axis = rank - 3; axis >= 0; axis -= 2) reduced |= ir::Bits{1} << axis;
  return fusion::Domain(domain.extents(), reduced);
}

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
  const cpu::Runs rows = runs_of_rows(problem, roots, domain);

  const auto reductions = std::ranges::count_if(graph.nodes, ir::is_reduction, &ir::Node::op);
  const double folding = fold_cost * static_cast<double>(reductions) / static_cast<double>(domain.columns());
  const double least = std::min(rows.cost, columns.cost + folding);
  if (auto patches = cpu::schedule_patches(problem, patch_allowance * least)) return std::move(*patches);
  if (const auto kept = with_pieces_kept(domain); kept && problem.is_exact()) {
    const cpu::Runs lanes = runs_of_rows(problem, roots, *kept);
    const double joining = join_cost * static_cast<double>(reductions) / static_cast<double>(kept->columns());
    const std::int64_t piece = domain.innermost_extent(true);
    const bool fits = lanes.width % piece == 0 && std::lcm(piece, lanes.lanes) <= cpu::strip_capacity(problem);
    if (fits && lanes.cost + joining < piece_allowance * least) return cpu::schedule_across_rows(problem, *kept, lanes);
  }
  if (domain.rows() > 1 && rows.cost < columns.cost + folding) return cpu::schedule_across_rows(problem, domain, rows);
  if (cpu::fits_one_vector(problem, columns)) return cpu::schedule_short_rows(problem, columns);
  return cpu::schedule_along_rows(problem, columns);
}

}  // namespace ingot::codegen
