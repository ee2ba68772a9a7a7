// Finds a convolution's windows in a factor, so that tile loads can take them.
#pragma once
#include "codegen/kir/images.hpp"
#include "codegen/schedule/product.hpp"

namespace ingot::codegen::gpu::hopper {

/// A factor that has a line for each window over channels-last images, with the channels of each of the window's
/// elements in turn. Its batches are groups of the channels.
struct Windows {
  struct Axis {
    std::int64_t size, dilation;
  };

  ir::NodeId input = ir::no_node;
  kir::Images images;
  std::vector<Axis> axes;     ///< in the order of the images'
  std::int64_t channels = 0;  ///< of a group, which are whole lines of a tile

  /// The coordinates of kir::Code::TileLoad for this window, and this place in its line.
  kir::Values coordinates(kir::Builder& b, kir::Value batch, kir::Value window, kir::Value place) const;
};

std::optional<Windows> as_windows(const Problem& problem, const Product& product, const Factor& factor);

}  // namespace ingot::codegen::gpu::hopper
