// What a tile map of windows describes. A line is some channels of one pixel, and a load takes the same element of
// consecutive windows: along the first axis, then the next, and then into the next image.
#pragma once
#include <cstdint>
#include <span>
#include <vector>

namespace ingot::kir {

/// All in elements of the buffer.
struct Images {
  struct Axis {
    std::int64_t extent, pitch;
    std::int64_t first, windows, stride;  ///< where the windows start. What lies outside the extent is zero

    std::int64_t last() const { return first + (windows - 1) * stride; }
  };
  static constexpr int max_axes = 3;

  std::int64_t start = 0, channels = 0, count = 0, pitch = 0;
  std::vector<Axis> axes;  ///< the innermost first

  /// As the map's parameters.
  std::vector<std::int64_t> sizes() const {
    std::vector all{start, channels, count, pitch};
    for (const Axis& axis : axes)
      all.insert(all.end(), {axis.extent, axis.pitch, axis.first, axis.windows, axis.stride});
    return all;
  }

  static Images from(std::span<const std::uint64_t> sizes, int axes) {
    auto next = [at = sizes.begin()]() mutable { return static_cast<std::int64_t>(*at++); };
    Images images{next(), next(), next(), next(), {}};
    while (std::ssize(images.axes) < axes) images.axes.push_back({next(), next(), next(), next(), next()});
    return images;
  }
};

}  // namespace ingot::kir
