// Moves a vector along runs, with a mask only where it hangs over their ends.
#pragma once
#include "codegen/schedule/cpu/runs.hpp"
#include "codegen/schedule/cpu/tasks.hpp"

namespace ingot::codegen::cpu {

/// Whether the outputs will have left the caches before they are read. Streaming them saves reading their old contents.
bool has_large_outputs(const Problem& problem);
/// Has the output's whole, aligned vectors stored past the caches, unless its buffer may lie at any address.
void stream_output(KernelWriter& writer, ir::NodeId output, bool streams = true);

/// The places of one vector's lanes.
struct Step {
  ir::Index point;  ///< in the iteration space
  Position at;      ///< among the elements
};

class Sweep {
 public:
  using Body = std::function<kir::Values(const Step&)>;

  /// With `may_stream`, large outputs pass the caches by, for which vectors are shifted until they are aligned.
  /// With `shares_lines`, other stores fill the cache lines at the ends of a run, so those are never streamed.
  Sweep(KernelWriter& writer, const Runs& runs, bool may_stream, bool shares_lines = false);

  /// A range of a run's vectors, with one more at the run's end if they are shifted.
  Range widen(const Range& vectors);

  /// Writes `body` for vector number `vector` of a run: once with a mask and once without, if both can happen.
  /// `stored` are the outputs that the body stores at the step's elements.
  kir::Values visit(kir::Value run, kir::Value vector, const ElementAt& element_at, std::span<const ir::NodeId> stored,
                    const Body& body);

 private:
  kir::Value misalignment(ir::Index run, const ElementAt& element_at);
  ir::Index point(ir::Index run, ir::Index along) { return writer_.indices().multiply_add(run, runs_.width, along); }

  KernelWriter& writer_;
  Runs runs_;
  bool is_whole_;  // runs are known to be whole vectors
  bool streams_;
  bool is_shifted_;
  kir::Value width_;
};

}  // namespace ingot::codegen::cpu
