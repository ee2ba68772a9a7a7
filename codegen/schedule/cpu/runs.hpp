// Cuts an iteration space into runs of equal width, along which vectors move.
#pragma once
#include <algorithm>
#include <functional>
#include <span>

#include "codegen/schedule/schedule.hpp"

namespace ingot::codegen::cpu {

/// The element that a point of the iteration space stands for.
using ElementAt = std::function<ir::Index(ir::Indices&, ir::Index point)>;

inline ir::Index same_element(ir::Indices& /*unused*/, ir::Index point) { return point; }

struct Runs {
  std::int64_t count = 1;
  std::int64_t width = 1;
  int lanes = 1;
  double cost = 0;  ///< machine instructions for each point

  std::int64_t vectors() const { return ir::ceil_div(width, lanes); }
};

/// The 32-bit lanes of one register.
inline int native_lanes(const Problem& problem) { return problem.target.vector_bytes / 4; }

/// Of the vectors that suit runs of this width.
int lanes_for(const Problem& problem, std::int64_t width, bool may_unroll = true);

/// What a task's arrays may take, if it has the work to repay them.
inline std::int64_t task_memory_bytes(const Problem& problem) {
  return std::max(problem.target.workgroup_memory_bytes, problem.target.large_workgroup_memory_bytes);
}

/// The instructions of the operations that `roots` need for one element, short of reductions and products.
int arithmetic_cost(const ir::Graph& graph, std::span<const ir::NodeId> roots);

/// The cheapest way to compute `roots` at `extent` points. Longer runs waste fewer lanes, but one that crosses the end
/// of a broadcast or sliced axis needs a gather. Where a Sweep takes them in whole vectors, an axis that divides a
/// vector needs only a shuffle.
Runs choose_runs(const Problem& problem, std::span<const ir::NodeId> roots, std::int64_t extent,
                 const ElementAt& element_at, bool is_swept = true);

}  // namespace ingot::codegen::cpu
