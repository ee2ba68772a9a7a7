// Reads a few places in memory side by side. A core then has more reads in flight than along one.
#pragma once
#include "codegen/schedule/cpu/tasks.hpp"

namespace ingot::codegen::cpu {

class Streams {
 public:
  /// Processors differ in how many they follow best, and in whether prefetching helps them.
  static constexpr int variants = 4;

  /// Asks for what follows these elements in their stream, in the variants that do so.
  static void prefetch(KernelWriter& writer, std::span<const ir::NodeId> roots, ir::Index elements);

  /// For work that computes `roots`, which have one size.
  Streams(KernelWriter& writer, std::span<const ir::NodeId> roots);

  /// How many places of each input.
  std::int64_t count() const { return count_; }

  /// Visits `first`, `first + pitch`, ... below `end`. There must be at most `count()` of them.
  kir::Values fold(kir::Value first, kir::Value end, kir::Value pitch, kir::Values state, const LoopBody& body) const;

 private:
  kir::Builder& b_;
  std::int64_t count_;
  bool is_unrolled_;
};

}  // namespace ingot::codegen::cpu
