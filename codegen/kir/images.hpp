// What a tile map of windows describes. A line is some channels of one pixel, and a load takes the same element of
// consecutive windows: along the first axis, then the next, and then into the next image.
#pragma once
#include <array>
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
  std::size_t axis_count = 0;
  std::array<Axis, max_axes> room = {};  ///< for the axes, since a launch reads them and must not allocate

  /// The innermost first.
  std::span<Axis> axes() { return std::span(room).first(axis_count); }
  std::span<const Axis> axes() const { return std::span(room).first(axis_count); }

  /// As the map's parameters.
  std::vector<std::int64_t> sizes() const {
    std::vector all{start, channels, count, pitch};
    for (const Axis& axis : axes())
      all.insert(all.end(), {axis.extent, axis.pitch, axis.first, axis.windows, axis.stride});
    return all;
  }

  static Images from(std::span<const std::uint64_t> sizes, int axes) {
    auto next = [at = sizes.begin()]() mutable { return static_cast<std::int64_t>(*at++); };
    Images images{next(), next(), next(), next(), static_cast<std::size_t>(axes)};
    for (Axis& axis : images.axes()) axis = {next(), next(), next(), next(), next()};
    return images;
  }
};

}  // namespace ingot::kir
