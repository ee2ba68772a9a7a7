// How workgroups share out a product in tiles, and which of several ways is likely to be the quickest.
#pragma once
#include "codegen/schedule/gpu/product/epilogue.hpp"
#include "codegen/schedule/gpu/product/schedules.hpp"

namespace ingot::codegen::gpu {

struct Tiling {
  int rows = 1, columns = 1;  ///< of each sibling
  int depth = 1;              ///< of one step
  int threads = 1;
  int stages = 1;  ///< steps that workgroup memory holds
  std::int64_t splits = 1;

  std::int64_t tiles(const Product& product) const {
    return product.batches * ir::ceil_div(product.rows, rows) * ir::ceil_div(product.columns, columns);
  }
  std::int64_t workgroups(const Product& product) const { return tiles(product) * splits; }
  /// Of each split but the last.
  std::int64_t steps(const Product& product) const { return ir::ceil_div(ir::ceil_div(product.depth, depth), splits); }
  /// Splits the depth in about this many parts, none of them empty.
  void split(const Product& product, std::int64_t parts);
};

/// One workgroup's tile, and its stretch of the depth.
struct Share {
  Corner corner;
  Split split;
  kir::Value first_depth, steps;
};

Share find_share(KernelWriter& writer, const Product& product, const Tiling& tiling);

/// The kernel that was written, and after it the one that combines its splits.
Schedule finish_schedule(KernelWriter& writer, const Product& product, const Tiling& tiling, std::string_view kind);

/// Whether any kernel does the product in about the time of a launch, so that it should be one that compiles quickly.
bool is_slight(const Product& product);

/// Whether a product is large enough that a second launch may pay.
bool may_split(const Product& product);

/// What a kind of kernel achieves.
struct Pace {
  double operations_per_second;  ///< of the whole device, were its tiles endless
  double halving_side;           ///< the side of the square tile that reaches half of that
  int filling_threads = 1;       ///< with fewer, a processor finishes no sooner
};

struct Estimate {
  double seconds;
  std::function<Schedule()> schedule;
};

/// Chooses the tiling's splits, and gives its likely time.
double choose_splits(const Problem& problem, const Product& product, const Pace& pace, Tiling& tiling);

/// The quickest few, in order.
Candidates quickest(std::vector<Estimate> estimates);

}  // namespace ingot::codegen::gpu
