#pragma once
#include <cstdint>
#include <future>

#include "workloads.hpp"

namespace bench {

/// What a workload should give for a sample of its inputs, from the host device or from the workload's formula.
class Reference {
 public:
  Reference(const Workload& workload, const Tensors& inputs);

  /// Throws, naming the first element that is off.
  void check(const Tensors& outputs) const;

 private:
  ingot::Tensor sample(const ingot::Tensor& tensor, SampleAxis axis, SampleAxis column_axis) const;

  SampleAxis output_axis_;
  Positions positions_, columns_;
  std::optional<ingot::Shape> sampled_shape_;  // if set, outputs of any other shape are checked whole
  std::shared_future<Values> expected_;
};

}  // namespace bench
