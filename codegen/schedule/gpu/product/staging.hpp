// Brings tiles of a factor towards workgroup memory, in pieces that run the way the factor lies in memory.
#pragma once
#include "codegen/schedule/gpu/traffic.hpp"
#include "codegen/schedule/product.hpp"

namespace ingot::codegen::gpu {

/// Where a tile starts in its factor: at multiples of the lanes.
struct TileStart {
  kir::Value batch, outer, depth;
};

/// Neighbouring elements of a tile: along the outer axis of a turned factor, and else along the depth.
struct Piece {
  kir::Value outer, depth;  ///< of the first, within the tile
  Position at;              ///< in the factor
  kir::Value is_in_tile;    ///< absent unless the tile has too few pieces for the last round
};

/// Computes elements of a factor that is taken in steps of `depth`. Past its depth they are zeros; past its outer axis,
/// anything. A scalar stands for lanes that are all the same.
kir::Value load_factor(KernelWriter& writer, Evaluator& evaluator, const Product& product, const Factor& factor,
                       const Position& at, int depth);

class Staging {
 public:
  /// `threads` share tiles of `outer` by `depth` elements, one piece each in a round.
  Staging(KernelWriter& writer, const Product& product, const Factor& factor, int outer, int depth, int threads);

  int lanes() const { return lanes_; }
  int rounds() const { return static_cast<int>(ir::ceil_div(pieces_, threads_)); }
  /// Whether pieces can go by asynchronous copy.
  bool copies() const { return copies_; }

  Piece piece(const TileStart& start, kir::Value thread, kir::Value round);
  /// Computes a piece in registers, as `load_factor` does.
  kir::Value load(const Piece& piece);
  /// Starts to copy a piece to an array, with zeros outside the factor.
  void copy(const Piece& piece, kir::Memory array, kir::Value index);

 private:
  ir::Index index_along(kir::Value coordinate, bool is_run, std::int64_t extent);
  bool can_copy() const;

  KernelWriter& writer_;
  Evaluator evaluator_;
  const Product& product_;
  Factor factor_;
  int outer_, depth_, threads_, lanes_, pieces_;
  bool copies_;
};

}  // namespace ingot::codegen::gpu
