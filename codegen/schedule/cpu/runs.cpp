#include "codegen/schedule/cpu/runs.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>
#include <set>

namespace ingot::codegen::cpu {
namespace {

// In instructions.
constexpr double access_cost = 4;
constexpr double seam_cost = 12;  // of an access that a concat masks and guards
constexpr double shuffle_cost = 4;
constexpr double strided_lane_cost = 2;
constexpr double gathered_lane_cost = 4;
constexpr double run_cost = 6;

// Two registers at a time hide latencies. Short runs would waste the lanes, and the time to compile twice the code.
constexpr int unrolling = 2;
constexpr int least_unrolled_vectors = 8;
// So would a long expression over few elements.
constexpr int long_expression_cost = 400;
constexpr std::int64_t few_elements = 1 << 14;

/// How far each lane of an index is from the one before, if that is the same for all. A concat masks what it clamps.
std::optional<std::int64_t> lane_step(const ir::Indices& indices, ir::Index index) {
  std::int64_t step = 0;
  for (const ir::Term& term : indices.sum(index).terms) {
    const ir::Atom& atom = indices.atom(term);
    if (atom.lanes == ir::Lanes::Uniform) continue;
    const bool is_run = atom.lanes == ir::Lanes::Consecutive ||
                        (atom.kind == ir::Atom::Kind::Clamp && lane_step(indices, atom.of) == 1);
    if (!is_run) return std::nullopt;
    step += term.coefficient;
  }
  return step;
}

/// The widths at which some axis may start again, longest first.
std::set<std::int64_t, std::greater<>> candidate_widths(const ir::Graph& graph, std::int64_t extent) {
  std::set<std::int64_t, std::greater<>> widths{extent};
  for (const ir::Node& node : graph.nodes) {
    for (int axis = -1; axis < node.rank(); ++axis) widths.insert(std::gcd(ir::stride_of(node.shape, axis), extent));
  }
  if (extent > 1) widths.erase(1);
  return widths;
}

int lanes_for(const Problem& problem, std::int64_t width, bool may_unroll) {
  const int native = native_lanes(problem);
  if (may_unroll && width >= least_unrolled_vectors * native) return unrolling * native;
  if (width == 1) return 1;
  return problem.is_exact() ? std::min(native, static_cast<int>(std::bit_ceil<std::uint64_t>(width))) : native;
}

double vector_cost(const Problem& problem, std::span<const ir::NodeId> roots, const Runs& runs,
                   const ElementAt& element_at) {
  const ir::Graph& graph = problem.graph();
  ir::Indices indices;
  const ir::Index along = indices.variable(runs.width, ir::Lanes::Consecutive);
  const ir::Index element = element_at(indices, indices.multiply_add(indices.variable(runs.count), runs.width, along));

  const int registers = std::max(1, runs.lanes / native_lanes(problem));
  const auto cost_at = [&](ir::Index index, bool is_load) {
    const std::optional<std::int64_t> step = lane_step(indices, index);
    if (step == 0 || step == 1)
      return registers * (indices.lanes(index) == ir::Lanes::Arbitrary ? seam_cost : access_cost);
    const double lane_by_lane = runs.lanes * (step && problem.is_exact() ? strided_lane_cost : gathered_lane_cost);
    if (!step || !is_load || !problem.is_exact()) return registers * access_cost + lane_by_lane;
    return registers * access_cost +
           std::min(lane_by_lane, registers * shuffle_cost * std::abs(static_cast<double>(*step)));
  };
  double cost = registers * arithmetic_cost(graph, roots);
  for (const fusion::Access& access : fusion::accesses(graph, indices, roots, element)) {
    cost += cost_at(access.index, true);
  }
  for (const ir::NodeId root : roots) {
    if (std::ranges::binary_search(graph.outputs, root)) cost += cost_at(element, false);
  }
  return cost;
}

}  // namespace

int arithmetic_cost(const ir::Graph& graph, std::span<const ir::NodeId> roots) {
  std::vector<bool> is_needed(graph.nodes.size());
  for (const ir::NodeId root : roots) is_needed[root] = true;
  int cost = 1;
  for (ir::NodeId id = graph.size() - 1; id >= 0; --id) {
    if (!is_needed[id] || ir::is_reduction(graph[id].op) || graph[id].op == ir::Op::Matmul) continue;
    cost += ir::info(graph[id].op).cost;
    for (const ir::NodeId operand : graph[id].operands()) is_needed[operand] = true;
  }
  return cost;
}

Runs choose_runs(const Problem& problem, std::span<const ir::NodeId> roots, std::int64_t extent,
                 const ElementAt& element_at) {
  // A shorter run must be clearly better, or luck with the last vector would decide the form of Generic kernels.
  constexpr double required_gain = 0.8;
  const ir::Graph& graph = problem.graph();
  const bool may_unroll = graph[roots[0]].size() > few_elements || arithmetic_cost(graph, roots) < long_expression_cost;
  Runs best;
  for (const std::int64_t width : candidate_widths(graph, extent)) {
    Runs runs{.count = extent / width, .width = width, .lanes = lanes_for(problem, width, may_unroll)};
    const double each_run = static_cast<double>(runs.vectors()) * vector_cost(problem, roots, runs, element_at);
    runs.cost = (each_run + run_cost) / static_cast<double>(width);
    if (width == extent || runs.cost < required_gain * best.cost) best = runs;
  }
  return best;
}

}  // namespace ingot::codegen::cpu
