// The shape of a Hopper product kernel, and a model of its time by which that is chosen.
#pragma once
#include <vector>

#include "codegen/schedule/gpu/product/hopper/mapped.hpp"

namespace ingot::codegen::gpu::hopper {

/// Spreads the rows of the result's tile over the banks.
inline constexpr int result_padding = 8;

struct Tiling {
  int consumers = 1, blocks = 1;  ///< warpgroups that multiply, and the blocks of rows that each has
  int columns = 0, siblings = 1;
  int cluster_size = 1;  ///< workgroups, one below the other, that share the loads of the right factors
  /// Threads that run the epilogue: a warpgroup, what a producer of one warp leaves of its own, or none. Then the
  /// consumers store partial sums if there are splits, and else run it themselves.
  int finishers = kir::warpgroup_size;
  std::int64_t splits = 1;  ///< of the depth
  int stages = 0;
  /// Each step's products start from zero, and ordinary additions collect them: see kir::fp8_sum_bits.
  bool collects = false;

  int rows() const { return consumers * blocks * block_rows; }
  int width() const { return columns * siblings; }
  int warpgroups() const { return consumers + (finishers == kir::warpgroup_size ? 2 : 1); }
  /// The columns of one warpgroup product. The widest does not fit the 128 registers that four warpgroups start with,
  /// nor beside sums that collect it.
  int patch_width() const { return width() == max_width && (warpgroups() == 4 || collects) ? max_width / 2 : width(); }
  /// The registers that a consumer's sums take.
  int sums() const { return (blocks * width() + (collects ? patch_width() : 0)) / 2; }
};

/// The best few, the best first. None if the product has no use for warpgroups.
std::vector<Tiling> choose_tilings(const Problem& problem, const Product& product);

}  // namespace ingot::codegen::gpu::hopper
