// Cuts runs where a concat goes from one operand to the next, so that no vector has to read both.
#pragma once
#include "codegen/schedule/cpu/runs.hpp"

namespace ingot::codegen::cpu {

/// The same part of each run.
struct Segment {
  std::int64_t start;
  Runs runs;
};

/// In order, for runs of the elements of `roots`. Just one where there are no seams within vectors, or too many.
std::vector<Segment> cut_at_seams(const Problem& problem, std::span<const ir::NodeId> roots, const Runs& runs);

}  // namespace ingot::codegen::cpu
