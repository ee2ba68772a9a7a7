#include "codegen/schedule/gpu/partial_results.hpp"
#include "codegen/schedule/gpu/schedules.hpp"
#include "codegen/schedule/gpu/team.hpp"
#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Value;
using kir::Values;

/// One kernel of a reduction.
class Stage {
 public:
  Stage(const Problem& problem, const Layout& layout, std::string_view name)
      : layout_(layout), writer_(problem, name, layout.workgroup_size()), evaluator_(writer_), team_(writer_, layout) {}

  Launch finish() { return writer_.finish(layout_.workgroups()); }

  /// All passes, with no other kernel's help.
  void run_whole(const Passes& passes) {
    if (layout_.is_cached) hold_steps();
    for (std::size_t number = 0; const Pass& pass : passes.passes) {
      const Reducer reducer = reducer_of(pass);
      if (pass.reductions.empty()) team_.leave();
      const Values state = run_pass(passes, number++);
      if (!pass.reductions.empty()) reducer.finish(evaluator_, team_.combine(reducer, state), team_.row_position());
    }
    if (!passes.passes.back().reductions.empty()) team_.leave();
    store_rows(passes.row_outputs);
  }

  /// One pass over this workgroup's split, after those whose totals are known.
  void run_split(const Passes& passes, std::span<const PartialResults> totals, const PartialResults& parts) {
    load_totals(writer_, evaluator_, totals, team_.row_position());
    const Values state = run_pass(passes, totals.size());
    if (parts.pass.reductions.empty()) {
      writer_.builder().when(writer_.builder().equal(team_.split(), 0), [&] { store_rows(passes.row_outputs); });
      return;
    }
    const Values partial = team_.combine(reducer_of(parts.pass), state);
    const ir::Index split = writer_.variable(team_.split(), layout_.splits);
    const ir::Index at = parts.domain.element(writer_.indices(), team_.row(), split);
    team_.as_leader([&] { parts.store(writer_, {at}, partial); });
  }

 private:
  Position position(const Columns& columns) {
    const ir::Index at = writer_.problem().optimization.domain->element(writer_.indices(), team_.row(), columns.index);
    if (columns.is_aligned_in_memory) writer_.assume_aligned(at);
    return {at, columns.mask};
  }

  Reducer reducer_of(const Pass& pass) { return {writer_, pass.reductions, pass.centred}; }

  Values run_pass(const Passes& passes, std::size_t number) {
    const Pass& pass = passes.passes[number];
    const Reducer reducer = reducer_of(pass), plain(writer_, pass.reductions);
    const auto element = [&](const Columns& columns) {
      const auto of = layout_.is_cached ? &Reducer::folded_element : &Reducer::element;
      return (plain.*of)(evaluator_, position(columns), columns.index, columns.lanes);
    };
    const auto run_step = [&](std::span<const Columns> step, Value first) {
      if (first) bind_held(first, step);
      std::vector<Position> positions;
      for (const Columns& columns : step) positions.push_back(position(columns));
      Values state = Team::visit(step, plain, element);
      if (layout_.carried_lanes() == 1) state = plain.fold_lanes(state);
      state = reducer.centre(state, evaluator_, positions, step.front().lanes);
      evaluator_.store(pass.outputs, positions);
      return state;
    };
    return team_.sweep_steps(reducer, run_step, number % 2 == 1);
  }

  Values load_inputs(std::span<const Columns> step) {
    Values loaded;
    for (const Columns& columns : step) {
      for (const ir::NodeId input : inputs_) loaded.push_back(writer_.load(writer_.buffer(input), position(columns)));
    }
    return loaded;
  }

  void hold_steps() {
    inputs_ = measure_traffic(writer_.problem(), layout_.rows * layout_.columns).inputs_in_place;
    for (int step = 0; step < layout_.held_steps; ++step) {
      held_.push_back(load_inputs(team_.step_at(writer_.integer(step * layout_.step_vectors()))));
    }
  }

  // Were the held steps spelled out, a compiler would keep their wider intermediates from pass to pass too.
  Values held_or_loaded(Value first, std::span<const Columns> step, int number) {
    if (number == layout_.held_steps) return load_inputs(step);
    kir::Builder& b = writer_.builder();
    return b.choose(
        b.equal(first, number * layout_.step_vectors()), [&] { return held_[number]; },
        [&] { return held_or_loaded(first, step, number + 1); });
  }

  void bind_held(Value first, std::span<const Columns> step) {
    if (held_.empty()) return;
    const Values values = held_or_loaded(first, step, 0);
    for (auto next = values.begin(); const Columns& columns : step) {
      for (const ir::NodeId input : inputs_) evaluator_.bind(input, position(columns), *next++);
    }
  }

  void store_rows(std::span<const ir::NodeId> outputs) {
    team_.as_leader([&] { evaluator_.store(outputs, std::array{Position{team_.row()}}); });
  }

  const Layout& layout_;
  KernelWriter writer_;
  Evaluator evaluator_;
  Team team_;
  std::vector<ir::NodeId> inputs_;  // of a cached row, read in place
  std::vector<Values> held_;        // their elements, for each held step
};

}  // namespace

Schedule reduce(const Problem& problem) {
  const Layout layout = choose_layout(problem);
  const Passes passes = order_passes(problem.optimization, layout.centres);
  const std::string_view name = layout.is_columnwise ? "columns" : "rows";
  Schedule schedule{to_string(layout), {}, {}, layout.variants};
  if (layout.splits == 1) {
    Stage stage(problem, layout, name);
    stage.run_whole(passes);
    schedule.launches.push_back(stage.finish());
    return schedule;
  }

  const fusion::Domain splits = layout.is_columnwise ? fusion::Domain({layout.splits, layout.rows}, 0b01)
                                                     : fusion::Domain({layout.rows, layout.splits}, 0b10);
  const auto next_scratch = [&] { return static_cast<int>(schedule.scratch_bytes.size()); };
  std::vector<PartialResults> totals;
  for (const Pass& pass : passes.passes) {
    const PartialResults parts{pass, splits, next_scratch()};
    Stage stage(problem, layout, name);
    stage.run_split(passes, totals, parts);
    schedule.launches.push_back(stage.finish());
    const auto keep_total = [&](KernelWriter& writer, Team& team, const Reducer& reducer, const Values& state) {
      totals.push_back({pass, {{layout.rows, 1}, 0b10}, next_scratch()});
      totals.back().add_scratch(reducer, schedule);
      team.as_leader([&] { totals.back().store(writer, {team.row()}, state); });
    };
    if (&pass != &passes.passes.back()) {
      combine_partial_results(problem, parts, keep_total, schedule);
    } else if (!pass.reductions.empty()) {
      combine_partial_results(problem, parts, passes.row_outputs, schedule, totals);
    }
  }
  return schedule;
}

}  // namespace ingot::codegen::gpu
