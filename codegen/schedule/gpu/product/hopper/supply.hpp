// How the producing warpgroup gets one factor's tiles into the stages.
#pragma once
#include "codegen/schedule/gpu/product/hopper/ring.hpp"
#include "codegen/schedule/gpu/product/hopper/tiling.hpp"
#include "codegen/schedule/gpu/product/hopper/windows.hpp"
#include "codegen/schedule/gpu/product/staging.hpp"

namespace ingot::codegen::gpu::hopper {

/// `outer` rows or columns of a factor, for `steps` lines' depth, one step after the other.
struct FactorTile {
  const Product* product = nullptr;
  Factor factor;
  std::optional<Mapped> mapped;
  int outer = 0, steps = 1;
  int sharers = 1;  ///< members of the cluster, which each load a part of it for all
  std::optional<Windows> windows = {};
  bool trims_edge = false;  ///< whether the last tile's lines past the matrix may stay undefined, however long that is

  int lines() const { return outer * steps; }
};

class Supply {
 public:
  /// The fastest that the factor allows.
  enum class Way : std::uint8_t {
    TileLoads,  ///< by one thread: a matrix with a pitch, or windows over whole lines of channels
    Copies,     ///< by all: runs of 4 bytes or more, padded with zeros, as other windows are
    Registers,  ///< by all: any expression
  };

  Supply(KernelWriter& writer, const FactorTile& tile);

  Way way() const { return way_; }
  /// That tile loads bring for one tile.
  kir::Value bytes(const TileStart& start);
  /// Starts to fill the tile at `index` of `array`.
  void fill(kir::Memory array, kir::Value index, const TileStart& start, const Ring& ring, const Turn& turn);

 private:
  /// The part of a tile that is loaded.
  struct Cut {
    int lines = 0;
    int lines_at_once = 0;  ///< that one member loads with the map
    int map = 0;
  };

  void choose_cuts(bool trims_edge);
  Cut cut_to(int lines);
  kir::Value is_edge(const TileStart& start);
  void load_step(const Cut& cut, kir::Memory array, kir::Value index, const TileStart& start, const Ring& ring,
                 const Turn& turn);
  void compute_tile(kir::Memory array, kir::Value index, const TileStart& start, kir::Value thread);
  kir::Value matrix_start(kir::Value batch);
  kir::Value place_of(const Piece& piece) const;

  KernelWriter& writer_;
  kir::Builder& b_;
  const Product& product_;
  Factor factor_;
  int outer_, steps_, sharers_, line_;
  Staging staging_;
  Way way_ = Way::Registers;
  std::optional<Mapped> mapped_;
  std::optional<Windows> windows_;
  Cut usual_;
  std::optional<Cut> edge_;  // of the last tile
};

}  // namespace ingot::codegen::gpu::hopper
