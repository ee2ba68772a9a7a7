// A ring of stages in workgroup memory, each with one tile of several factors, and the producer's part in it.
#pragma once
#include <deque>
#include <span>

#include "codegen/schedule/gpu/product/hopper/supply.hpp"

namespace ingot::codegen::gpu::hopper {

struct FeedShape {
  int stages;
  int consumers, cluster_size = 1;  ///< every warp of these warpgroups frees a stage, in each member
  int helpers = 0;                  ///< further threads that mark it full
  /// For what threads store and other threads load. A barrier in the warp would do as well, but the compiler drops it
  /// from code that has no branch, and NVIDIA's race checker then reports a hazard.
  bool is_freed_by_threads = false;
};

class Feed {
 public:
  /// The tiles, all of one type, follow each other in a stage.
  Feed(KernelWriter& writer, std::span<const FactorTile> tiles, const FeedShape& shape);

  const Ring& ring() const { return ring_; }
  kir::Memory array() const { return array_; }
  /// The index of a line of one of the tiles.
  kir::Value line(const Turn& turn, std::size_t tile, kir::Value line);
  /// Whether filling takes a whole warpgroup, and not just its first thread.
  bool gathers() const { return has(Supply::Way::Copies) || has(Supply::Way::Registers); }

  Turn first() const { return ring_.first(); }
  Turn next(const Turn& turn) const { return ring_.next(turn); }

  /// For the producer, with a start for each tile. `is_leader` is absent if only its first thread runs this.
  void fill(const Turn& turn, std::span<const TileStart> starts, kir::Value is_leader);
  // For the consumers.
  void acquire(const Turn& turn);
  void release(kir::Value stage);

 private:
  bool has(Supply::Way way) const;
  int count_fillers() const;
  kir::Value loaded_bytes(std::span<const TileStart> starts);
  void fill_by(Supply::Way way, const Turn& turn, std::span<const TileStart> starts);

  KernelWriter& writer_;
  kir::Builder& b_;
  std::deque<Supply> supplies_;
  std::vector<int> first_lines_{0};  // of each tile, and last the lines of a stage
  int line_;
  bool is_freed_by_threads_;
  Ring ring_;
  kir::Memory array_;
};

}  // namespace ingot::codegen::gpu::hopper
