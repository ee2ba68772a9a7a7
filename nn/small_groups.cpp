#include "nn/small_groups.hpp"

#include <algorithm>

#include "ingot/reductions.hpp"
#include "ingot/views.hpp"
#include "tensor/composite.hpp"
#include "tensor/derived.hpp"

namespace ingot {
namespace {

// Of the channels that a joined group may have. On an H200, 16 takes a third longer, and 64 about as long.
constexpr std::int64_t joined_width = 32;

}  // namespace

SmallGroups::SmallGroups(const Call& call, std::int64_t groups, std::int64_t input_channels,
                         std::int64_t output_channels, const Tensor& like)
    : call_(call), groups_(groups), outputs_(output_channels / groups) {
  const auto [narrow, wide] = std::minmax({input_channels / groups, outputs_});
  if (narrow < 2 || !ir::is_half(like.dtype()) || !like.device().usage(like.dtype()).accelerated) return;
  for (std::int64_t count = 2; count * wide <= joined_width; ++count) {
    if (groups % count == 0) count_ = count;
  }
}

Tensor SmallGroups::is_diagonal(Device device) const {
  return iota(call_, {count_, 1, 1, 1}, device) == iota(call_, {count_, 1}, device);
}

Weight SmallGroups::joined(const Weight& weight) const {
  if (count_ == 1) return weight;
  const Tensor& given = weight.tensor;
  const auto join = [&] {
    const Tensor blocks = reshape(given, {joined_groups(), count_, outputs_, 1, -1});
    return reshape(where(is_diagonal(given.device()), blocks, literal(0)),
                   with_extent(given.shape(), 1, count_ * given.shape()[1]));
  };
  const ir::Words recipe{0, static_cast<std::uint64_t>(groups_)};  // no packing's starts with zero
  return {weight.is_constant ? kept_with(given, ir::hash(recipe), join) : join(), weight.is_constant};
}

Tensor SmallGroups::parted(const Tensor& gradient) const {
  if (count_ == 1) return gradient;
  const Tensor blocks = reshape(gradient, {joined_groups(), count_, outputs_, count_, -1});
  return reshape(sum(where(is_diagonal(gradient.device()), blocks, literal(0)), {3}),
                 with_extent(gradient.shape(), 1, gradient.shape()[1] / count_));
}

}  // namespace ingot
