#include "codegen/schedule/gpu/partial_results.hpp"

#include <algorithm>

#include "codegen/schedule/gpu/team.hpp"
#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Values;

constexpr int max_threads = 512, rows_in_a_sector = 8, parts_at_once = 8;
// Each step waits for its loads. Past this many, workgroups split the parts, at the cost of a launch more.
constexpr std::int64_t max_steps = 8;
// A Generic kernel gives a row either one thread or, if it could use this many, the largest team.
constexpr std::int64_t min_generic_team = 8;

Layout layout_of(const Problem& problem, const fusion::Domain& domain) {
  Layout layout{.rows = domain.rows(), .columns = domain.columns(), .is_columnwise = !domain.innermost_reduced()};
  const int least_teams = layout.is_columnwise ? rows_in_a_sector : 1;
  const int largest = std::min(max_threads, problem.target.max_workgroup_size) / least_teams;
  const std::int64_t wanted = power_of_two_above(ir::ceil_div(layout.columns, parts_at_once));
  const bool fits_closely = problem.is_exact() && wanted < largest;
  layout.team = fits_closely ? static_cast<int>(wanted) : wanted < min_generic_team ? 1 : largest;
  layout.teams = std::max(least_teams, min_workgroup_size / layout.team);
  layout.items = static_cast<int>(fits_closely ? ir::ceil_div(layout.columns, layout.team) : parts_at_once);
  const std::int64_t steps = ir::ceil_div(layout.columns, layout.step_vectors());
  if (steps > max_steps)
    layout.splits = std::clamp<std::int64_t>(problem.target.processors / layout.row_blocks(), 1, steps);
  return layout;
}

}  // namespace

void PartialResults::store(KernelWriter& writer, const Position& at, const Values& state) const {
  for (int number = first_scratch; const kir::Value value : state)
    writer.store(writer.scratch(number++, writer.builder().type(value).dtype, domain.size(), true), at, value);
}

Values PartialResults::load(KernelWriter& writer, const Reducer& reducer, const Position& at) const {
  Values state;
  for (int number = first_scratch; const DType dtype : reducer.dtypes())
    state.push_back(writer.load(writer.scratch(number++, dtype, domain.size(), false), at));
  return state;
}

void PartialResults::add_scratch(const Reducer& reducer, Schedule& schedule) const {
  schedule.scratch_bytes.resize(first_scratch);
  for (const DType dtype : reducer.dtypes()) schedule.scratch_bytes.push_back(domain.size() * ir::size_of(dtype));
}

void load_totals(KernelWriter& writer, Evaluator& evaluator, std::span<const PartialResults> totals,
                 const Position& row) {
  for (const PartialResults& total : totals) {
    const Reducer reducer(writer, total.pass.reductions, total.pass.centred);
    reducer.finish(evaluator, total.load(writer, reducer, row), row);
  }
}

void combine_partial_results(const Problem& problem, const PartialResults& partials, const Completion& complete,
                             Schedule& schedule) {
  const Layout layout = layout_of(problem, partials.domain);
  KernelWriter writer(problem, "finish", layout.workgroup_size());
  const Reducer reducer(writer, partials.pass.reductions, partials.pass.centred);
  partials.add_scratch(reducer, schedule);

  Team team(writer, layout);
  const auto load_part = [&](const Columns& part) {
    const Position at{partials.domain.element(writer.indices(), team.row(), part.index), part.mask};
    return reducer.keep_if(part.mask.any, partials.load(writer, reducer, at));
  };
  const Values state = team.combine(reducer, team.sweep(reducer, load_part, [](auto) {}));
  if (layout.splits == 1) {
    complete(writer, team, reducer, state);
    return schedule.launches.push_back(writer.finish(layout.workgroups()));
  }
  const PartialResults fewer{
      partials.pass, {{layout.splits, layout.rows}, 0b01}, static_cast<int>(schedule.scratch_bytes.size())};
  const ir::Index at = fewer.domain.element(writer.indices(), team.row(), writer.variable(team.split(), layout.splits));
  team.as_leader([&] { fewer.store(writer, {at}, state); });
  schedule.launches.push_back(writer.finish(layout.workgroups()));
  combine_partial_results(problem, fewer, complete, schedule);
}

void combine_partial_results(const Problem& problem, const PartialResults& partials,
                             std::span<const ir::NodeId> outputs, Schedule& schedule,
                             std::span<const PartialResults> totals) {
  const auto store = [&](KernelWriter& writer, Team& team, const Reducer& reducer, const Values& state) {
    Evaluator evaluator(writer);
    load_totals(writer, evaluator, totals, team.row_position());
    reducer.finish(evaluator, state, team.row_position());
    team.as_leader([&] { evaluator.store(outputs, std::array{Position{team.row()}}); });
  };
  combine_partial_results(problem, partials, store, schedule);
}

}  // namespace ingot::codegen::gpu
