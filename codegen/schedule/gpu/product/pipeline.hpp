// The main loop of a tiled product. While one step's tiles are multiplied, later ones are on their way to workgroup
// memory: by asynchronous copy where they can be, and else through registers.
#pragma once
#include "codegen/schedule/gpu/product/tiling.hpp"

namespace ingot::codegen::gpu {

/// How tiles lie in workgroup memory.
struct TileFormat {
  enum class Order : std::uint8_t { AsFactor, AlongOuter, AlongDepth };

  DType dtype;
  Order order;
};

/// A factor's tile for one step.
struct StagedTile {
  kir::Memory array;
  kir::Value start;
  int pitch;
  bool is_turned;

  kir::Value index(kir::Builder& b, kir::Value outer, kir::Value depth) const {
    return b.add(b.add(start, b.mul(is_turned ? depth : outer, pitch)), is_turned ? outer : depth);
  }
};

/// Chooses the tiling's stages, and lessens its depth towards `min_depth`, to suit `bytes` of workgroup memory and a
/// thread's registers. Gives the bytes that it takes, if it fits.
std::optional<int> fit_pipeline(const Problem& problem, const Product& product, const TileFormat& format, int min_depth,
                                int bytes, Tiling& tiling);

/// How a step's tiles are multiplied, one slice of their depth after another.
struct Multiplier {
  int slice_depth;
  /// Takes the left tile and then each right one, and loads the slice that starts at this depth into registers.
  std::function<kir::Values(std::span<const StagedTile>, int depth)> load;
  std::function<void(std::span<const kir::Value> slice, kir::Values& sums)> add_product;
  bool may_load_ahead = true;  ///< whether a step's first slice may be loaded in the step before
};

kir::Values sum_over_depth(KernelWriter& writer, const Product& product, const TileFormat& format, const Tiling& tiling,
                           const Share& share, const kir::Values& zeros, const Multiplier& multiplier);

}  // namespace ingot::codegen::gpu
