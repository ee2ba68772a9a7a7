// The partial results of reductions, which one kernel leaves in scratch memory and another combines.
#pragma once
#include "codegen/schedule/reduction.hpp"

namespace ingot::codegen::gpu {

class Team;

struct PartialResults {
  Pass pass;
  fusion::Domain domain;  ///< how they lie: a row for each result, and a column for each of its parts
  int first_scratch = 0;  ///< each value of a state has a buffer

  void store(KernelWriter& writer, const Position& at, const kir::Values& state) const;
  kir::Values load(KernelWriter& writer, const Reducer& reducer, const Position& at) const;
  /// Makes their buffers a schedule's last.
  void add_scratch(const Reducer& reducer, Schedule& schedule) const;
};

/// Ends the last kernel, with the whole state of a team's row. It is called once, and may add scratch of its own.
using Completion = std::function<void(KernelWriter&, Team&, const Reducer&, const kir::Values& state)>;

/// Adds their scratch to a schedule, and the launches that combine them.
void combine_partial_results(const Problem& problem, const PartialResults& partials, const Completion& complete,
                             Schedule& schedule);
/// The same, which then store `outputs`, values of rows. Those may also read the `totals` of earlier passes.
void combine_partial_results(const Problem& problem, const PartialResults& partials,
                             std::span<const ir::NodeId> outputs, Schedule& schedule,
                             std::span<const PartialResults> totals = {});

/// Makes the results of passes known for a row, from their partial results of one column.
void load_totals(KernelWriter& writer, Evaluator& evaluator, std::span<const PartialResults> totals,
                 const Position& row);

}  // namespace ingot::codegen::gpu
