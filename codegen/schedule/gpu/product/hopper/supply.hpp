// How the producing warpgroup gets one factor's tiles into the stages.
#pragma once
#include "codegen/schedule/gpu/product/hopper/ring.hpp"
#include "codegen/schedule/gpu/product/hopper/tiling.hpp"
#include "codegen/schedule/gpu/product/staging.hpp"

namespace ingot::codegen::gpu::hopper {

class Supply {
 public:
  /// The fastest that the factor allows.
  enum class Way : std::uint8_t {
    TileLoads,  ///< by one thread: a matrix with a pitch
    Copies,     ///< by all: runs of 4 bytes or more, padded with zeros, as a convolution's windows are
    Registers,  ///< by all: any expression
  };

  /// A tile has `outer` rows or columns. `sharers` members of the cluster each load a part of it for all.
  Supply(KernelWriter& writer, const Product& product, const Factor& factor, int outer, int sharers);

  Way way() const { return way_; }
  /// That tile loads bring for one tile.
  int bytes() const { return loaded_lines_ * kir::tile_line_bytes; }
  /// Starts to fill the tile at `index` of `array`. `thread` counts within the warpgroup.
  void fill(kir::Memory array, kir::Value index, const TileStart& start, const Ring& ring, const Turn& turn,
            kir::Value thread);

 private:
  void load_tile(kir::Memory array, kir::Value index, const TileStart& start, const Ring& ring, const Turn& turn);
  void compute_tile(kir::Memory array, kir::Value index, const TileStart& start, kir::Value thread);
  kir::Value matrix_start(kir::Value batch);
  kir::Value place_of(const Piece& piece) const;

  KernelWriter& writer_;
  kir::Builder& b_;
  const Product& product_;
  Factor factor_;
  int outer_, sharers_, line_;
  Staging staging_;
  Way way_ = Way::Registers;
  std::optional<Mapped> mapped_;
  int map_ = 0, lines_at_once_ = 0, loaded_lines_ = 0;
};

}  // namespace ingot::codegen::gpu::hopper
