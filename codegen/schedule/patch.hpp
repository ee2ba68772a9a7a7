// A patch is a few neighbouring results that one thread works out together, since they read the same elements.
#pragma once
#include <optional>

#include "codegen/schedule/evaluator.hpp"

namespace ingot::codegen {

/// A kernel's results, as planes of their last two axes.
struct Planes {
  explicit Planes(const ir::Node& results);

  std::int64_t size, height = 1, width = 1;
  /// Of a reduction: spelled out, in a loop over the rest. Some may be left after it.
  std::int64_t unrolled_columns = 1;
};

bool has_windows(const ir::Graph& graph);

/// Absent unless the problem is one pass of reductions, which read each input several times or have short windows.
std::optional<Planes> reduced_planes(const Problem& problem);

/// How many results a patch may have, so that it compiles quickly. At least one.
std::int64_t affordable_results(const Problem& problem, const Planes& planes);

/// At least 1.
std::int64_t largest_divisor(std::int64_t of, std::int64_t at_most);

/// Neighbouring threads of a GPU that share a patch's columns out, and all get its results. No columns are left over.
struct Sharers {
  int count = 1;
  kir::Value own = {};  ///< this thread's number among several
};

/// For each output, its elements at each place.
std::vector<kir::Values> compute_patch(KernelWriter& writer, Evaluator& evaluator, const Planes& planes,
                                       std::span<const Position> places, Sharers sharers = {});

}  // namespace ingot::codegen
