#include "codegen/schedule/patch.hpp"

#include <algorithm>
#include <utility>

#include "codegen/schedule/reduction.hpp"

namespace ingot::codegen {
namespace {

using kir::Value;
using kir::Values;

constexpr std::int64_t max_unrolled_columns = 9, max_unrolled_instructions = 4096;
constexpr std::int64_t window_step = 32, ragged_step = 8;
// They are added up in order, so rounding errors grow with their count.
constexpr std::int64_t max_columns = 1 << 14;

/// The states of all places, one after the other.
struct States {
  Values values;

  void append(const Values& state) { values.insert(values.end(), state.begin(), state.end()); }
  Values at(std::size_t place, const Reducer& reducer) const {
    const std::span state = std::span(values).subspan(place * reducer.dtypes().size(), reducer.dtypes().size());
    return {state.begin(), state.end()};
  }
};

States reduce(KernelWriter& writer, Evaluator& evaluator, const Reducer& reducer, std::int64_t unrolled,
              std::span<const Position> places, Sharers sharers) {
  ir::Indices& indices = writer.indices();
  const fusion::Domain& domain = *writer.problem().optimization.domain;
  const std::int64_t steps = domain.columns() / unrolled;
  const auto add_columns = [&](ir::Index first, std::int64_t count, const Values& carried) {
    const States before{carried};
    States after;
    for (std::size_t place = 0; place < places.size(); ++place) {
      Values state = before.at(place, reducer);
      for (std::int64_t i = 0; i < count; ++i) {
        const ir::Index column = indices.add(first, i);
        state = reducer.add(state, evaluator,
                            {domain.element(indices, places[place].index, column), places[place].mask}, column);
      }
      after.append(state);
    }
    return after.values;
  };
  const auto add_step = [&](Value step, const Values& carried) {
    return add_columns(indices.multiply_add(writer.variable(step, steps), unrolled, indices.constant(0)), unrolled,
                       carried);
  };
  States identities;
  for (const Position& place : places) identities.append(reducer.identity(writer.lanes(place.index)));
  const Value zero = writer.integer(0);
  const Values looped = steps == 1 ? add_step(zero, identities.values)
                                   : writer.builder().loop(sharers.own ? sharers.own : zero, writer.integer(steps),
                                                           writer.integer(sharers.count), identities.values, add_step);
  return {add_columns(indices.constant(steps * unrolled), domain.columns() % unrolled, looped)};
}

// Neighbours share their loads only within a step, and those are whole vectors only if it starts at one. So a step is a
// line of a window, if that is not too long. It never runs from one line into the next.
std::int64_t count_unrolled(std::int64_t columns, std::int64_t line, bool is_window) {
  if (columns <= max_unrolled_columns) return columns;
  if (is_window && line <= 2 * window_step) return line;
  if (is_window && line == columns) return window_step;
  const std::int64_t divisor = largest_divisor(line, max_unrolled_columns);
  return line == columns && 2 * divisor < ragged_step ? ragged_step : divisor;
}

}  // namespace

Planes::Planes(const ir::Node& results) : size(results.size()) {
  for (const std::int64_t extent : results.shape) {
    if (extent > 1) height = std::exchange(width, extent);
  }
}

bool has_windows(const ir::Graph& graph) { return std::ranges::count(graph.nodes, ir::Op::Unfold, &ir::Node::op) > 0; }

std::optional<Planes> reduced_planes(const Problem& problem) {
  const ir::Graph& graph = problem.graph();
  const fusion::Domain& domain = *problem.optimization.domain;
  const auto is_read_once = [&](const ir::Node& node) {
    return node.op == ir::Op::Input && 2 * node.size() > domain.size();
  };
  const bool has_short_windows = domain.columns() <= max_unrolled_columns && has_windows(graph);
  const bool shares = has_short_windows || std::ranges::none_of(graph.nodes, is_read_once);
  if (!problem.is_exact() || domain.columns() > max_columns || !shares) return std::nullopt;
  const std::vector<Pass> passes = order_passes(problem.optimization).passes;
  if (passes.size() > 1 || !passes[0].outputs.empty()) return std::nullopt;

  const ir::Node& reduction = graph[passes[0].reductions.front()];
  const std::int64_t last = graph[reduction.operand_ids[0]].shape[static_cast<int>(reduction.reduced_axes()[-1])];
  Planes planes(reduction);
  const auto is_its_window = [&](const ir::Node& node) {
    return node.op == ir::Op::Unfold && node.shape[node.axis + 1] == last;
  };
  planes.unrolled_columns = count_unrolled(domain.columns(), last, std::ranges::any_of(graph.nodes, is_its_window));
  return planes;
}

std::int64_t affordable_results(const Problem& problem, const Planes& planes) {
  std::int64_t instructions = 1;
  for (const ir::Node& node : problem.graph().nodes) instructions += ir::info(node.op).cost;
  return std::max<std::int64_t>(1, max_unrolled_instructions / instructions / planes.unrolled_columns);
}

std::int64_t largest_divisor(std::int64_t of, std::int64_t at_most) {
  std::int64_t divisor = std::clamp<std::int64_t>(at_most, 1, of);
  while (of % divisor != 0) --divisor;
  return divisor;
}

std::vector<Values> compute_patch(KernelWriter& writer, Evaluator& evaluator, const Planes& planes,
                                  std::span<const Position> places, Sharers sharers) {
  const fusion::Optimization& optimization = writer.problem().optimization;
  const bool reduces = optimization.domain.has_value();
  const Reducer reducer(writer, reduces ? order_passes(optimization).passes[0].reductions : std::vector<ir::NodeId>{});
  const States states =
      reduces ? reduce(writer, evaluator, reducer, planes.unrolled_columns, places, sharers) : States{};
  std::vector<Values> elements(optimization.graph.outputs.size());
  for (std::size_t place = 0; place < places.size(); ++place) {
    reducer.finish(evaluator, reducer.across_threads(states.at(place, reducer), sharers.count));
    for (std::size_t i = 0; i < elements.size(); ++i)
      elements[i].push_back(evaluator.evaluate(optimization.graph.outputs[i], places[place]));
  }
  return elements;
}

}  // namespace ingot::codegen
