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

Values load(KernelWriter& writer, const PartialResults& partials, const Reducer& reducer, const Position& at) {
  Values state;
  for (int number = partials.first_scratch; const DType dtype : reducer.dtypes())
    state.push_back(writer.load(writer.scratch(number++, dtype, partials.domain.size(), false), at));
  return reducer.keep_if(at.mask.any, state);
}

}  // namespace

void PartialResults::store(KernelWriter& writer, const Position& at, const Values& state) const {
  for (int number = first_scratch; const kir::Value value : state)
    writer.store(writer.scratch(number++, writer.builder().type(value).dtype, domain.size(), true), at, value);
}

void combine_partial_results(const Problem& problem, const PartialResults& partials,
                             std::span<const ir::NodeId> outputs, Schedule& schedule) {
  const Layout layout = layout_of(problem, partials.domain);
  KernelWriter writer(problem, "finish", layout.workgroup_size());
  const Reducer reducer(writer, partials.pass.reductions, partials.pass.centred);
  schedule.scratch_bytes.resize(partials.first_scratch);
  for (const DType dtype : reducer.dtypes())
    schedule.scratch_bytes.push_back(partials.domain.size() * ir::size_of(dtype));

  Team team(writer, layout);
  const auto load_part = [&](const Columns& part) {
    return load(writer, partials, reducer,
                {partials.domain.element(writer.indices(), team.row(), part.index), part.mask});
  };
  const Values state = team.combine(reducer, team.sweep(reducer, load_part, [](auto) {}));
  if (layout.splits == 1) {
    Evaluator evaluator(writer);
    reducer.finish(evaluator, state, team.row_position());
    team.as_leader([&] { evaluator.store(outputs, std::array{Position{team.row()}}); });
    return schedule.launches.push_back(writer.finish(layout.workgroups()));
  }
  const PartialResults fewer{
      partials.pass, {{layout.splits, layout.rows}, 0b01}, static_cast<int>(schedule.scratch_bytes.size())};
  const ir::Index at = fewer.domain.element(writer.indices(), team.row(), writer.variable(team.split(), layout.splits));
  team.as_leader([&] { fewer.store(writer, {at}, state); });
  schedule.launches.push_back(writer.finish(layout.workgroups()));
  combine_partial_results(problem, fewer, outputs, schedule);
}

}  // namespace ingot::codegen::gpu
