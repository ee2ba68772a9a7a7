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
      if (!pass.reductions.empty()) finish_pass(reducer, team_.combine(reducer, state));
    }
    if (!passes.passes.back().reductions.empty()) team_.leave();
    store_rows(passes.row_outputs);
  }

  // With splits, each value of each pass's state has two scratch buffers: its partial results, then its totals.

  /// One pass over this workgroup's split.
  void run_split(const Passes& passes, std::size_t number) {
    const Pass& pass = passes.passes[number];
    const int scratch = load_totals(passes, number);
    const Values state = run_pass(passes, number);
    if (pass.reductions.empty()) {
      writer_.builder().when(writer_.builder().equal(team_.split(), 0), [&] { store_rows(passes.row_outputs); });
      return;
    }
    const Values partial = team_.combine(reducer_of(pass), state);
    const ir::Index at = partial_index(writer_.variable(team_.split(), layout_.splits), layout_.splits);
    team_.as_leader([&] { store_state(partial, scratch, at, layout_.rows * layout_.splits); });
  }

  /// Combines a pass's partial results.
  void run_finish(const Passes& passes, std::size_t number) {
    const int scratch = load_totals(passes, number);
    const Reducer reducer = reducer_of(passes.passes[number]);
    const auto load_partial = [&](const Columns& split) {
      const Position at{partial_index(split.index, layout_.columns), split.mask};
      return reducer.keep_if(split.mask.any, load_state(reducer, scratch, at, layout_.rows * layout_.columns));
    };
    const Values total = team_.combine(reducer, team_.sweep(reducer, load_partial, [](auto) {}));
    if (number + 1 < passes.passes.size()) {
      team_.as_leader([&] { store_state(total, scratch + 1, team_.row(), layout_.rows); });
      return;
    }
    finish_pass(reducer, total);
    store_rows(passes.row_outputs);
  }

  /// The bytes of each scratch buffer.
  std::vector<std::int64_t> scratch_bytes(const Passes& passes) {
    std::vector<std::int64_t> bytes;
    for (const Pass& pass : passes.passes) {
      const Reducer reducer = reducer_of(pass);
      for (const DType dtype : reducer.dtypes()) {
        bytes.push_back(layout_.rows * layout_.splits * ir::size_of(dtype));
        bytes.push_back(layout_.rows * ir::size_of(dtype));
      }
    }
    return bytes;
  }

 private:
  Position position(const Columns& columns) {
    const ir::Index at = writer_.problem().optimization.domain->element(writer_.indices(), team_.row(), columns.index);
    if (columns.is_aligned_in_memory) writer_.assume_aligned(at);
    return {at, columns.mask};
  }

  Reducer reducer_of(const Pass& pass) { return {writer_, pass.reductions, pass.centred}; }
  void finish_pass(const Reducer& reducer, const Values& state) {
    reducer.finish(evaluator_, state, team_.row_position());
  }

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

  ir::Index partial_index(ir::Index split, std::int64_t splits) {
    ir::Indices& indices = writer_.indices();
    return layout_.is_columnwise ? indices.multiply_add(split, layout_.rows, team_.row())
                                 : indices.multiply_add(team_.row(), splits, split);
  }

  // Makes the results of the passes before `number` known, and returns that pass's first scratch buffer.
  int load_totals(const Passes& passes, std::size_t number) {
    int scratch = 0;
    for (const Pass& pass : std::span(passes.passes).first(number)) {
      const Reducer reducer = reducer_of(pass);
      finish_pass(reducer, load_state(reducer, scratch + 1, team_.row_position(), layout_.rows));
      scratch += 2 * static_cast<int>(reducer.dtypes().size());
    }
    return scratch;
  }

  Values load_state(const Reducer& reducer, int scratch, const Position& at, std::int64_t size) {
    Values state;
    for (const DType dtype : reducer.dtypes()) {
      state.push_back(writer_.load(writer_.scratch(scratch, dtype, size, false), at));
      scratch += 2;
    }
    return state;
  }

  void store_state(const Values& state, int scratch, ir::Index at, std::int64_t size) {
    for (const Value value : state) {
      writer_.store(writer_.scratch(scratch, writer_.builder().type(value).dtype, size, true), {at}, value);
      scratch += 2;
    }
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

  const Layout finishing = finishing_layout(problem, layout);
  for (std::size_t number = 0; number < passes.passes.size(); ++number) {
    Stage split(problem, layout, name);
    if (number == 0) schedule.scratch_bytes = split.scratch_bytes(passes);
    split.run_split(passes, number);
    schedule.launches.push_back(split.finish());
    if (passes.passes[number].reductions.empty()) break;
    Stage finish(problem, finishing, "finish");
    finish.run_finish(passes, number);
    schedule.launches.push_back(finish.finish());
  }
  return schedule;
}

}  // namespace ingot::codegen::gpu
