// A team holds each row in registers, and takes it through every scan and reduction of an optimization.
#include "fusion/row_scans.hpp"

#include <algorithm>

#include "codegen/schedule/gpu/prefix.hpp"
#include "codegen/schedule/gpu/schedules.hpp"
#include "codegen/schedule/gpu/team.hpp"
#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu {
namespace {

using ir::NodeId;
using kir::Values;

Layout choose_scan_layout(const Problem& problem) {
  const fusion::Domain& domain = *problem.optimization.domain;
  Layout layout{.rows = domain.rows(), .columns = domain.columns(), .is_resident = true, .has_stretches = true};
  const Traffic traffic = measure_traffic(problem, domain.size());
  while (layout.lanes < traffic.lanes && problem.divides(2 * layout.lanes, layout.columns)) layout.lanes *= 2;

  const std::int64_t columns =
      problem.is_exact() ? layout.columns
                         : std::min(power_of_four_above(layout.columns), fusion::max_held_columns(problem.target));
  const std::int64_t vectors = columns / layout.lanes;
  // Neighbours fill a line of memory, however short the row.
  const std::int64_t fewest = std::min<std::int64_t>(vectors, 8);
  layout.team =
      static_cast<int>(power_of_two_above(std::max(fewest, ir::ceil_div(columns, fusion::held_columns_per_thread))));
  layout.teams = std::max(1, min_workgroup_size / layout.team);
  layout.items = static_cast<int>(ir::ceil_div(vectors, layout.team));
  return layout;
}

class RowScanner {
 public:
  RowScanner(const Problem& problem, const Layout& layout)
      : layout_(layout), writer_(problem, "row_scans", layout.workgroup_size()) {
    for (const Columns& columns : team_.resident())
      positions_.push_back({domain_.element(writer_.indices(), team_.row(), columns.index), columns.mask});
  }

  Launch write() {
    const Passes passes = order_passes(writer_.problem().optimization);
    for (const Pass& pass : passes.passes) {
      for (const NodeId id : pass.scans) scan(id);
      if (!pass.reductions.empty()) reduce(Reducer(writer_, pass.reductions));
    }
    const std::vector<NodeId>& outputs = passes.passes.back().outputs;
    for (std::size_t item = 0; item < positions_.size(); ++item) {
      for (const NodeId output : outputs) evaluator_.evaluate(output, enter(item));
    }
    evaluator_.store(outputs, positions_);
    team_.as_leader([&] { evaluator_.store(passes.row_outputs, std::array{Position{team_.row()}}); });
    return writer_.finish(layout_.workgroups());
  }

 private:
  /// One of the thread's positions, with the results that the scans so far have there.
  const Position& enter(std::size_t item) {
    for (const auto& [id, results] : scanned_) evaluator_.bind_row(id, results[item]);
    return positions_[item];
  }

  void scan(NodeId id) {
    const ir::Node& node = writer_.problem().graph()[id];
    const bool is_backward = std::ranges::count(backward_, id) > 0;
    const Accumulator accumulator(writer_.builder(), node.op, node.dtype);
    Values terms;
    for (std::size_t item = 0; item < positions_.size(); ++item) {
      Position at = enter(item);
      if (is_backward) at.index = fusion::mirrored(domain_, writer_.indices(), at.index);
      terms.push_back(accumulator.keep_if(at.mask.any, evaluator_.evaluate(node.operand_ids[0], at)));
    }
    PrefixTeam(writer_, accumulator, layout_.team, 1, is_backward).scan_stretches(terms, layout_.lanes);
    scanned_[id] = terms;
  }

  void reduce(const Reducer& reducer) {
    const auto element = [&](const Columns& columns) {
      return reducer.element(evaluator_, enter(&columns - team_.resident().data()), columns.index, columns.lanes);
    };
    reducer.finish(evaluator_, team_.combine(reducer, team_.sweep(reducer, element, [](auto) {})));
  }

  const Layout& layout_;
  KernelWriter writer_;
  const fusion::Domain& domain_ = *writer_.problem().optimization.domain;
  std::vector<NodeId> backward_ = fusion::backward_scans(writer_.problem().optimization);
  Evaluator evaluator_{writer_};
  Team team_{writer_, layout_};
  std::vector<Position> positions_;
  std::map<NodeId, Values> scanned_;  // for each position
};

}  // namespace

Schedule row_scans(const Problem& problem) {
  const Layout layout = choose_scan_layout(problem);
  return Schedule::of("scans in " + to_string(layout), RowScanner(problem, layout).write());
}

}  // namespace ingot::codegen::gpu
