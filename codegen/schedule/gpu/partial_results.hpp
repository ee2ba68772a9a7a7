// The partial results of reductions, which one kernel leaves in scratch memory and another combines.
#pragma once
#include "codegen/schedule/reduction.hpp"

namespace ingot::codegen::gpu {

struct PartialResults {
  Pass pass;
  fusion::Domain domain;  ///< how they lie: a row for each result, and a column for each of its parts
  int first_scratch = 0;  ///< each value of a state has a buffer

  void store(KernelWriter& writer, const Position& at, const kir::Values& state) const;
};

/// Adds their scratch to a schedule, and the launches that combine them and store `outputs`, which are values of rows.
void combine_partial_results(const Problem& problem, const PartialResults& partials,
                             std::span<const ir::NodeId> outputs, Schedule& schedule);

}  // namespace ingot::codegen::gpu
