#include "reference.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace bench {
namespace {

using namespace ingot;

// Trades the check's reach against its time: the host device takes tens of nanoseconds an element.
constexpr std::int64_t sample_elements = 1 << 17;
constexpr std::int64_t sample_columns = 61;
// The gradients of a mean over many rows are smaller than this.
constexpr double least_f16 = 0x1p-24;

/// With the last and the first, where the edges of a kernel's grid are.
Positions evenly_spread(std::int64_t count, std::int64_t length) {
  count = std::min(count, length);
  Positions positions(count, length - 1);
  for (std::int64_t i = 0; i + 1 < count; ++i) positions[i] = i * (length - 1) / (count - 1);
  return positions;
}

Positions sample_positions(const Workload& workload, const Tensor& tensor) {
  const SampleAxis axis = workload.inputs[0].sample_axis;
  if (!axis) return {};
  const std::int64_t length = tensor.shape()[*axis];
  return evenly_spread(std::max<std::int64_t>(sample_elements * length / tensor.size(), workload.fewest_samples),
                       length);
}

Positions column_positions(const Workload& workload) {
  for (const Input& input : workload.inputs) {
    if (input.column_axis) return evenly_spread(sample_columns, input.shape[*input.column_axis]);
  }
  return {};
}

Tensor picked(const Tensor& x, const Positions& positions, SampleAxis axis) {
  if (!axis || positions.empty()) return x;
  return take(x, tensor(positions, positions.size(), {.device = x.device()}), *axis);
}

}  // namespace

double tolerance(DType dtype) { return dtype == DType::BF16 ? 2e-2 : dtype == DType::F16 ? 4e-3 : 1e-4; }

void check_close(const std::string& what, const std::vector<double>& actual, const std::vector<double>& expected,
                 double relative, double absolute) {
  // Cancellation leaves a small result with the error of a typical one.
  const double typical = std::sqrt(dot(expected, expected) / static_cast<double>(expected.size()));
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::abs(actual.at(i) - expected[i]) <= relative * (std::abs(expected[i]) + typical) + absolute) continue;
    throw std::runtime_error(fmt::format("sampled element {} of {} is {}, not {}", i, what, actual[i], expected[i]));
  }
}

double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

void add_multiple(std::span<double> total, double factor, std::span<const double> term) {
  for (std::size_t i = 0; i < total.size(); ++i) total[i] += factor * term[i];
}

Reference::Reference(const Workload& workload, const Tensors& inputs)
    : output_axis_(workload.output_sample_axis),
      positions_(sample_positions(workload, inputs[0])),
      columns_(column_positions(workload)) {
  if (workload.formula) {
    expected_ = std::async(std::launch::deferred, workload.formula, inputs, positions_);
    sampled_shape_ = inputs[0].shape();
    return;
  }
  Tensors samples;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    samples.push_back(to(sample(inputs[i], workload.inputs[i].sample_axis, workload.inputs[i].column_axis), "host"));
  }
  // The host takes seconds over a whole model. Beside a GPU it can do that while the workload warms up.
  const bool has_spare_cores = is_gpu(inputs[0].device());
  expected_ = std::async(has_spare_cores ? std::launch::async : std::launch::deferred, [&workload, samples] {
    Values values;
    for (const Tensor& output : workload.run(samples)) values.push_back(output.to_vector<double>());
    return values;
  });
}

void Reference::check(const Tensors& outputs) const {
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    const bool is_sampled = !sampled_shape_ || outputs[output].shape() == sampled_shape_;
    const std::vector<double> actual =
        sample(outputs[output], is_sampled ? output_axis_ : whole, -1).to_vector<double>();
    const DType dtype = outputs[output].dtype();
    check_close(fmt::format("output {}", output), actual, expected_.get()[output], tolerance(dtype),
                dtype == DType::F16 ? least_f16 : 0);
  }
}

Tensor Reference::sample(const Tensor& tensor, SampleAxis axis, SampleAxis column_axis) const {
  return picked(picked(tensor, positions_, axis), columns_, column_axis);
}

}  // namespace bench
