// What resampling is made of: a weighted sum of the few elements around each position.
#pragma once
#include <vector>

#include "ingot/resampling.hpp"
#include "tensor/call.hpp"

namespace ingot {

/// An element that contributes along one axis. Its place is a whole float, and may lie outside the axis.
struct Tap {
  Tensor place, weight;
};

inline bool is_nearest(Interpolation mode) {
  return mode == Interpolation::Nearest || mode == Interpolation::NearestExact;
}

/// Linear or bicubic.
std::vector<Tap> taps_around(const Tensor& position, Interpolation mode);

/// The place on the axis that is nearest to a whole float. Its type suits any index into `x`.
Tensor index_of(const Tensor& place, std::int64_t extent, const Tensor& x);

void check_spatial_axes(const Call& call, const Tensor& x);

}  // namespace ingot
