// Moves a vector over any part of an axis that is made of runs.
#pragma once
#include "codegen/schedule/cpu/runs.hpp"
#include "codegen/schedule/cpu/tasks.hpp"

namespace ingot::codegen::cpu {

/// One vector of a walk.
struct Stretch {
  ir::Index along;    ///< its lanes' places on the axis
  Mask mask;          ///< off where it hangs over the end of its run, or of the walk
  kir::Value offset;  ///< of its first lane, from the walk's beginning
};

struct Walk {
  Runs runs;
  std::int64_t granule;   ///< divides the ends of each range, other than the end of the axis
  bool is_whole = false;  ///< the vectors are known to fill the runs, even in a Generic kernel

  using Body = std::function<kir::Values(const Stretch&, const kir::Values& carried)>;

  /// Visits a range's vectors in order. The body is written twice if the last one of a run may need a mask.
  kir::Values fold(KernelWriter& writer, const Range& range, const kir::Values& initial, const Body& body) const;
  void visit(KernelWriter& writer, const Range& range, const std::function<void(const Stretch&)>& body) const;
};

/// A walk along one run, in vectors that are no wider than it needs.
Walk plain_walk(const Problem& problem, std::int64_t extent, int lanes, std::int64_t granule);

}  // namespace ingot::codegen::cpu
