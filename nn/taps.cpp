#include "nn/taps.hpp"

#include <algorithm>
#include <limits>

#include "ingot/gradients.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"

namespace ingot {
namespace {

const Number one = literal(1);

/// Keys's cubic convolution, with the sharpness that PyTorch and OpenCV use.
constexpr double sharpness = -0.75;

Tensor cubic_within_one(const Tensor& distance) {
  return fma(fma(distance, literal(sharpness + 2), literal(-sharpness - 3)), square(distance), one);
}

/// At the distance `1 + excess`.
Tensor cubic_beyond_one(const Tensor& excess) { return square(one - excess) * excess * literal(sharpness); }

}  // namespace

std::vector<Tap> taps_around(const Tensor& position, Interpolation mode) {
  const Tensor below = floor(detach(position));
  const Tensor past = position - below;
  const Tensor ahead = one - past;
  if (mode == Interpolation::Linear) return {{below, ahead}, {below + one, past}};
  return {{below - one, cubic_beyond_one(past)},
          {below, cubic_within_one(past)},
          {below + one, cubic_within_one(ahead)},
          {below + literal(2), cubic_beyond_one(ahead)}};
}

Tensor index_of(const Tensor& place, std::int64_t extent, const Tensor& x) {
  const bool is_small = std::max(x.size(), extent) <= std::numeric_limits<std::int32_t>::max();
  return clip(astype(place, is_small ? DType::I32 : DType::I64), literal(0), extent - 1);
}

void check_spatial_axes(const Call& call, const Tensor& x) {
  if (x.rank() < 3 || x.rank() > 5) call.refuse("{} is not [batch, channels] and one to three axes", describe(x));
  if (ir::stride_of(x.shape(), 1) == 0) call.refuse("{} has an empty spatial axis", describe(x));
}

}  // namespace ingot
