// A convolution's small groups would leave a matrix unit nearly empty, and read a few bytes at a time. So neighbours
// are joined into one group, whose weight is zero between them.
#pragma once
#include "nn/correlation.hpp"

namespace ingot {

class SmallGroups {
 public:
  /// `input_channels` and `output_channels` are of all groups, and `like` has the convolution's type and device.
  SmallGroups(const Call& call, std::int64_t groups, std::int64_t input_channels, std::int64_t output_channels,
              const Tensor& like);

  std::int64_t joined_groups() const { return groups_ / count_; }
  Weight joined(const Weight& weight) const;
  /// Takes the weight's gradient out of that of the joined one.
  Tensor parted(const Tensor& gradient) const;

 private:
  /// Over [joined groups, count, outputs, count, rest].
  Tensor is_diagonal(Device device) const;

  const Call& call_;
  std::int64_t groups_, outputs_;
  std::int64_t count_ = 1;  // that become one
};

}  // namespace ingot
