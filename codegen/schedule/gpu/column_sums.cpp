// Each workgroup takes rows in turn, and keeps its part of the column sums in registers. A second kernel adds the
// parts.
#include "fusion/column_sums.hpp"

#include <algorithm>

#include "codegen/schedule/gpu/partial_results.hpp"
#include "codegen/schedule/gpu/schedules.hpp"
#include "codegen/schedule/gpu/team.hpp"
#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu {
namespace {

using ir::NodeId;
using kir::Value;
using kir::Values;

// A row, its sums and the next row take about 128 registers, which this many threads on a processor can have.
constexpr int resident_threads = 512;

Layout choose_side_layout(const Problem& problem, const Traffic& traffic) {
  const fusion::Domain& domain = *problem.optimization.domain;
  Layout layout{.rows = domain.rows(), .columns = domain.columns(), .is_resident = true};
  layout.lanes = lanes_dividing(problem, layout.columns, traffic.lanes);
  const std::int64_t team = std::max(ir::ceil_div(layout.columns, fusion::held_columns_per_thread),
                                     problem.is_exact() ? least_team(layout.columns / layout.lanes) : 1);
  const int subgroup = problem.target.subgroup_size;
  const bool fits_closely = problem.is_exact() && team > subgroup;
  layout.team = static_cast<int>(fits_closely ? ir::round_up(team, subgroup) : power_of_two_above(team));
  layout.teams = std::max(1, min_workgroup_size / layout.team);
  const std::int64_t share =
      problem.is_exact() ? ir::ceil_div(layout.columns, layout.team) : fusion::held_columns_per_thread;
  layout.items = static_cast<int>(ir::ceil_div(share, layout.lanes));
  return layout;
}

int teams_in_a_subgroup(const Problem& problem, const Layout& layout) {
  return std::max(1, problem.target.subgroup_size / layout.team);
}

// The passes of the rows alone, with the sums' operands known in the last.
Passes order_row_passes(const fusion::Optimization& optimization, std::span<const NodeId> sums) {
  fusion::Optimization rows = optimization;
  for (const NodeId id : sums) {
    std::ranges::replace(rows.graph.outputs, id, rows.graph[id].operand_ids[0]);
    rows.graph.nodes[id].op = ir::Op::Literal;
  }
  Passes passes = order_passes(rows);
  std::vector<NodeId>& outputs = passes.passes.back().outputs;
  for (const NodeId id : sums) outputs.erase(std::ranges::find(outputs, optimization.graph[id].operand_ids[0]));
  return passes;
}

class RowWriter {
 public:
  RowWriter(const Problem& problem, const Layout& layout, const PartialResults& parts, std::vector<NodeId> inputs)
      : layout_(layout),
        parts_(parts),
        inputs_(std::move(inputs)),
        passes_(order_row_passes(problem.optimization, parts.pass.reductions)),
        writer_(problem, "rows_and_columns", layout.workgroup_size()),
        b_(writer_.builder()),
        evaluator_(writer_),
        sums_(writer_, parts.pass.reductions) {}

  Launch write(std::int64_t workgroups) {
    b_.kernel().resident_workgroups = std::max(1, resident_threads / layout_.workgroup_size());
    blocks_ = writer_.size(layout_.row_blocks(), Role::Count);
    const Value stride = writer_.size(workgroups, Role::Stride);
    Values initial = fetch(writer_.workgroup_id());
    const auto fetched = std::ssize(initial);
    for (int item = 0; item < layout_.items; ++item) append(initial, sums_.identity(layout_.lanes));

    const Values last =
        b_.loop(writer_.workgroup_id(), blocks_, stride, initial, [&](Value block, const Values& carried) {
          // The next row is on its way while this one waits at its barriers.
          Values next = fetch(b_.add(block, stride));
          append(next, run_row(block, std::span(carried).first(fetched), std::span(carried).subspan(fetched)));
          return next;
        });
    store_parts(std::span(last).subspan(fetched), workgroups);
    return writer_.finish(workgroups);
  }

 private:
  static void append(Values& to, const Values& more) { to.insert(to.end(), more.begin(), more.end()); }

  Position position(const Team& team, const Columns& columns) {
    return {writer_.indices().multiply_add(team.row(), layout_.columns, columns.index), columns.mask};
  }

  Values fetch(Value block) {
    const Team team(writer_, layout_, block);
    Values loaded;
    for (const Columns& columns : team.resident()) {
      Position at = position(team, columns);
      at.mask.any = b_.both(at.mask.any, b_.less(block, blocks_));
      for (const NodeId input : inputs_) loaded.push_back(writer_.load(writer_.buffer(input), at));
    }
    return loaded;
  }

  Values run_row(Value block, std::span<const Value> fetched, std::span<const Value> so_far) {
    Team team(writer_, layout_, block);
    std::vector<Position> positions;
    for (auto next = fetched.begin(); const Columns& columns : team.resident()) {
      positions.push_back(position(team, columns));
      for (const NodeId input : inputs_) evaluator_.bind(input, positions.back(), *next++);
    }

    int exchanges = 0;
    for (const Pass& pass : passes_.passes) {
      if (pass.reductions.empty()) continue;
      const Reducer reducer(writer_, pass.reductions);
      const auto element = [&](const Columns& columns) {
        return reducer.element(evaluator_, position(team, columns), columns.index, columns.lanes);
      };
      reducer.finish(evaluator_, team.combine(reducer, team.sweep(reducer, element, [](auto) {})));
      ++exchanges;
    }
    // With two exchanges, each one's barrier keeps the next row out of the other's workgroup memory.
    if (exchanges == 1) b_.barrier();

    Values totals;
    const std::size_t count = sums_.dtypes().size();
    for (const Position& at : positions) {
      const std::span<const Value> before = so_far.subspan(totals.size(), count);
      append(totals, sums_.combine({before.begin(), before.end()}, sums_.element(evaluator_, at, {}, layout_.lanes)));
    }
    evaluator_.store(passes_.passes.back().outputs, positions);
    team.as_leader([&] { evaluator_.store(passes_.row_outputs, std::array{Position{team.row()}}); });
    return totals;
  }

  // The part of a team, or of all those in a subgroup, is one row of a scratch buffer.
  void store_parts(std::span<const Value> totals, std::int64_t workgroups) {
    Layout teams = layout_;
    teams.rows = workgroups * teams.teams;
    const Team team(writer_, teams);
    const int sharers = teams_in_a_subgroup(writer_.problem(), layout_);
    const ir::Index part = writer_.indices().divide(team.row(), sharers);
    const Value is_first =
        sharers > 1 ? b_.equal(writer_.value(writer_.indices().modulo(team.row(), sharers)), 0) : Value{};
    for (const Columns& columns : team.resident()) {
      const std::span<const Value> own = totals.first(sums_.dtypes().size());
      totals = totals.subspan(own.size());
      const Position at{writer_.indices().multiply_add(part, layout_.columns, columns.index),
                        {b_.both(columns.mask.any, is_first)}};
      parts_.store(writer_, at, sums_.across_threads({own.begin(), own.end()}, sharers, layout_.team));
    }
  }

  const Layout& layout_;
  const PartialResults& parts_;
  std::vector<NodeId> inputs_;
  Passes passes_;
  KernelWriter writer_;
  kir::Builder& b_;
  Evaluator evaluator_;
  Reducer sums_;
  Value blocks_;
};

}  // namespace

std::optional<Schedule> rows_with_column_sums(const Problem& problem) {
  const std::vector<NodeId> sums = fusion::side_reductions(problem.optimization);
  if (sums.empty()) return std::nullopt;
  const Traffic traffic = measure_traffic(problem, problem.optimization.domain->size());
  const Layout layout = choose_side_layout(problem, traffic);
  const std::int64_t resident = std::max(1, resident_threads / layout.workgroup_size());
  const std::int64_t workgroups = std::min(layout.row_blocks(), resident * problem.target.processors);
  const std::int64_t count = workgroups * layout.teams / teams_in_a_subgroup(problem, layout);
  const PartialResults parts{{sums, {}, {}, {}}, {{count, layout.columns}, 0b01}};

  Schedule schedule{to_string(layout) + ", with column sums on the side", {}, {}};
  schedule.launches.push_back(RowWriter(problem, layout, parts, traffic.inputs_in_place).write(workgroups));
  combine_partial_results(problem, parts, sums, schedule);
  return schedule;
}

}  // namespace ingot::codegen::gpu
