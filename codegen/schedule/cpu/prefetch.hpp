// Asks for inputs ahead of their use, where the processor could not foresee it.
#pragma once
#include "codegen/schedule/writer.hpp"

namespace ingot::codegen::cpu {

constexpr int cache_line_bytes = 64;

/// Pages or rows that are prefetched in turns. The processor follows each with reads of its own, so more are in flight.
constexpr int prefetched_together = 4;
/// Some processors are quicker if they are asked for one after the other, which is the tuner's second variant.
constexpr int prefetch_orders = 2;
inline bool fetches_in_turns(const Problem& problem) { return problem.variant != 1; }

/// Whether work on so many elements is known to be too large for a cache on some processor.
inline bool reads_memory(const Problem& problem, std::int64_t elements) {
  return problem.is_exact() && elements >= 1 << 21;
}

/// Fetches the cache lines of a vector of elements, if they are consecutive. They may be out of range.
void prefetch_lines(KernelWriter& writer, ir::NodeId input, ir::Index elements);
/// The same, unless the input is small.
void prefetch(KernelWriter& writer, ir::NodeId input, ir::Index elements);

/// The loads that `roots` take at these elements, or none where a gather leaves them open.
std::vector<fusion::Access> foreseeable_accesses(KernelWriter& writer, std::span<const ir::NodeId> roots,
                                                 ir::Index elements);

class Prefetcher {
 public:
  /// For the inputs that are in step with `roots`.
  Prefetcher(KernelWriter& writer, std::span<const ir::NodeId> roots)
      : writer_(writer), inputs_(fusion::inputs_in_step(writer.problem().graph(), roots)) {}

  /// How many orders of fetch_beyond are worth timing.
  int variants() const;

  void fetch(ir::Index elements) const;
  /// For a sweep in the order of the elements, which has come to these: fetches as many from the pages that follow.
  void fetch_beyond(ir::Index elements) const;

 private:
  KernelWriter& writer_;
  std::vector<ir::NodeId> inputs_;
};

}  // namespace ingot::codegen::cpu
