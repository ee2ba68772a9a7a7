// Shares work out among tasks, which the driver hands to threads.
#pragma once
#include "codegen/schedule/writer.hpp"

namespace ingot::codegen::cpu {

/// How many tasks so many instructions are worth. A single task runs on the calling thread.
std::int64_t tasks_for(const Problem& problem, double instructions);

struct Range {
  kir::Value begin, end;
  std::int64_t most;  ///< a bound on its length
};

/// A line of `extent` things, cut into pieces of `step`.
struct Cut {
  std::int64_t extent = 1;
  std::int64_t step = 1;

  static Cut into(std::int64_t pieces, std::int64_t extent) { return {extent, ir::ceil_div(extent, pieces)}; }
  std::int64_t pieces() const { return ir::ceil_div(extent, step); }
};

/// Runs of vectors, cut into rectangles.
struct Tiling {
  Cut runs, vectors;

  /// About this many tiles, which cut a run only when there are too few runs.
  static Tiling into(std::int64_t tiles, std::int64_t runs, std::int64_t vectors);
  std::int64_t tiles() const { return runs.pieces() * vectors.pieces(); }
};

struct Tile {
  Range runs, vectors;
};

/// Takes a task's number apart into the pieces that the task works on, fastest first.
class TaskNumber {
 public:
  explicit TaskNumber(KernelWriter& writer) : writer_(writer), rest_(writer.workgroup_id()) {}

  /// One of `count` choices.
  kir::Value take(std::int64_t count);
  Range take(const Cut& cut);
  Tile take(const Tiling& tiling);

 private:
  kir::Value take(kir::Value count);

  KernelWriter& writer_;
  kir::Value rest_;
};

Range whole(KernelWriter& writer, std::int64_t extent);
/// The piece of `range` that starts at `begin`.
Range piece_of(KernelWriter& writer, const Range& range, kir::Value begin, kir::Value step, std::int64_t most);

inline kir::Value length_of(KernelWriter& writer, const Range& range) {
  return writer.builder().sub(range.end, range.begin);
}

using LoopBody = std::function<kir::Values(kir::Value counter, const kir::Values& carried)>;

/// A range must not be empty. One of a single point takes no loop.
kir::Values loop(KernelWriter& writer, const Range& range, const kir::Values& initial, const LoopBody& body);
void for_each(KernelWriter& writer, const Range& range, const std::function<void(kir::Value)>& body);
/// Visits `begin`, `begin + step`, ... below `end`, of which there may be none.
void for_steps(KernelWriter& writer, kir::Value begin, kir::Value end, std::int64_t step,
               const std::function<void(kir::Value)>& body);
/// Visits a range in pieces of `step`, which is `length` at run time.
void for_pieces(KernelWriter& writer, const Range& range, kir::Value step, std::int64_t length,
                const std::function<void(const Range&)>& body);

}  // namespace ingot::codegen::cpu
