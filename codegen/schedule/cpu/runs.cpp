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
constexpr double pattern_cost = 12;  // of dividing a vector's number among the axes that it runs across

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

/// How many elements the lanes of an index span, if each is a fixed distance from the first: what differs
/// between them is made of their numbers alone. Unless it `may_move`, so is all of it.
std::optional<std::int64_t> fixed_span(const ir::Indices& indices, ir::Index index, bool may_move) {
  std::int64_t span = 1;
  for (const ir::Term& term : indices.sum(index).terms) {
    const ir::Atom& atom = indices.atom(term);
    if (atom.lanes == ir::Lanes::Uniform && may_move) continue;
    if (atom.lanes != ir::Lanes::Consecutive &&
        (atom.kind == ir::Atom::Kind::Variable || !fixed_span(indices, atom.of, false)))
      return std::nullopt;
    span += std::abs(term.coefficient) * (atom.extent - 1);
  }
  return span;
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

/// Of the accesses of one vector, whose lanes are `along` its run. With `is_aligned` that is a whole vector's number
/// and a lane's, which shows patterns that repeat within a vector.
double access_costs(const Problem& problem, std::span<const ir::NodeId> roots, const Runs& runs,
                    const ElementAt& element_at, bool is_aligned) {
  const ir::Graph& graph = problem.graph();
  ir::Indices indices;
  const ir::Index lane = indices.variable(is_aligned ? runs.lanes : runs.width, ir::Lanes::Consecutive);
  const ir::Index along = is_aligned ? indices.multiply_add(indices.variable(runs.vectors()), runs.lanes, lane) : lane;
  const ir::Index element = element_at(indices, indices.multiply_add(indices.variable(runs.count), runs.width, along));

  const int registers = std::max(1, runs.lanes / native_lanes(problem));
  const auto cost_at = [&](ir::Index index, bool is_load) {
    const std::optional<std::int64_t> step = lane_step(indices, index);
    if (step == 0 || step == 1)
      return registers * (indices.lanes(index) == ir::Lanes::Arbitrary ? seam_cost : access_cost);
    const double lane_by_lane = runs.lanes * (step && problem.is_exact() ? strided_lane_cost : gathered_lane_cost);
    std::optional<std::int64_t> spread = step;
    if (const auto span = is_aligned && !step ? fixed_span(indices, index, true) : std::nullopt)
      spread = ir::ceil_div(*span, runs.lanes);
    if (!spread || !is_load || !problem.is_exact()) return registers * access_cost + lane_by_lane;
    return registers * access_cost +
           std::min(lane_by_lane, registers * shuffle_cost * std::abs(static_cast<double>(*spread)));
  };
  double cost = 0;
  for (const fusion::Access& access : fusion::accesses(graph, indices, roots, element)) {
    cost += cost_at(access.index, true);
  }
  for (const ir::NodeId root : roots) {
    if (graph.is_output(root)) cost += cost_at(element, false);
  }
  return cost;
}

double vector_cost(const Problem& problem, std::span<const ir::NodeId> roots, const Runs& runs,
                   const ElementAt& element_at, bool has_patterns) {
  const int registers = std::max(1, runs.lanes / native_lanes(problem));
  double cost = access_costs(problem, roots, runs, element_at, false);
  if (has_patterns && problem.divides(runs.lanes, runs.width))
    cost = std::min(cost, pattern_cost + access_costs(problem, roots, runs, element_at, true));
  return cost + registers * arithmetic_cost(problem.graph(), roots);
}

}  // namespace

int lanes_for(const Problem& problem, std::int64_t width, bool may_unroll) {
  const int native = native_lanes(problem);
  if (may_unroll && width >= least_unrolled_vectors * native) return unrolling * native;
  if (width == 1) return 1;
  return problem.is_exact() ? std::min(native, static_cast<int>(std::bit_ceil<std::uint64_t>(width))) : native;
}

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
                 const ElementAt& element_at, bool is_swept) {
  // A shorter run must be clearly better, or luck with the last vector would decide the form of Generic kernels.
  constexpr double required_gain = 0.8;
  const ir::Graph& graph = problem.graph();
  const bool may_unroll = graph[roots[0]].size() > few_elements || arithmetic_cost(graph, roots) < long_expression_cost;
  const auto widths = candidate_widths(graph, extent);
  const bool has_patterns = is_swept && *widths.rbegin() < native_lanes(problem);
  Runs best;
  for (const std::int64_t width : widths) {
    Runs runs{.count = extent / width, .width = width, .lanes = lanes_for(problem, width, may_unroll)};
    const double each_run =
        static_cast<double>(runs.vectors()) * vector_cost(problem, roots, runs, element_at, has_patterns);
    runs.cost = (each_run + run_cost) / static_cast<double>(width);
    if (width == extent || runs.cost < required_gain * best.cost) best = runs;
  }
  return best;
}

}  // namespace ingot::codegen::cpu
