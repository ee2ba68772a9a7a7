#pragma once
#include <cstdint>
#include <future>
#include <span>

#include "workloads.hpp"

namespace bench {

/// Room for a few roundings that fall the other way, and for reordered sums.
double tolerance(ingot::DType dtype);
/// Throws, naming the first element that is off.
void check_close(const std::string& what, const std::vector<double>& actual, const std::vector<double>& expected,
                 double relative, double absolute = 0);

// For formulas.
double dot(std::span<const double> a, std::span<const double> b);
void add_multiple(std::span<double> total, double factor, std::span<const double> term);

/// What a workload should give for a sample of its inputs, from the host device or from the workload's formula.
class Reference {
 public:
  Reference(const Workload& workload, const Tensors& inputs);

  void check(const Tensors& outputs) const;

 private:
  ingot::Tensor sample(const ingot::Tensor& tensor, SampleAxis axis, SampleAxis column_axis) const;

  SampleAxis output_axis_;
  Positions positions_, columns_;
  std::optional<ingot::Shape> sampled_shape_;  // if set, outputs of any other shape are checked whole
  std::shared_future<Values> expected_;
};

}  // namespace bench
