#pragma once
#include <ingot/ingot.hpp>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace bench {

using Tensors = std::vector<ingot::Tensor>;
using Values = std::vector<std::vector<double>>;  ///< The elements of several tensors.
using Positions = std::vector<std::int64_t>;      ///< Those that are checked, along the first input's sample axis.

/// The axis along which a workload's slices are independent, so that a few of them can stand for all in the check.
using SampleAxis = std::optional<int>;
inline constexpr SampleAxis whole = std::nullopt;

struct Input {
  ingot::Shape shape;
  SampleAxis sample_axis = 0;
  std::optional<std::int64_t> indices_below = {};  ///< Makes it random indices, not normal numbers.
  SampleAxis column_axis = whole;                  ///< Runs along the outputs' last axis, which is then sampled too.
  double mean = 0, deviation = 1;
};

/// A batch has as many calls as fill its time, within limits. `peer.py` has the same figures.
struct Batching {
  double seconds;
  int most_calls;
};
inline constexpr Batching usual_batches{0.06, 20};
/// For long lists of short kernels.
inline constexpr Batching brief_batches{0.004, 200};

/// A workload on its inputs.
struct Trial {
  std::function<Tensors()> call;
  std::function<void(const Tensors&)> check;  ///< throws unless the outputs of a call are right
};

struct Workload {
  std::string name;
  ingot::DType dtype;
  std::vector<Input> inputs;
  std::function<Tensors(const Tensors&)> run = {};
  SampleAxis output_sample_axis = 0;
  bool positive_inputs = false;
  /// Replaces the host device as the reference where no sample will do, since it would take minutes over everything.
  /// Gives the sample of each output that has the first input's shape, and the other outputs whole.
  std::function<Values(const Tensors&, const Positions&)> formula = {};
  /// For a workload that keeps state between its calls, or has a check of its own.
  std::function<Trial(const Workload&, const Tensors&)> start = {};
  /// Set where the cost of one operation is the figure of interest.
  std::optional<int> operations = {};
  double flops = 0;  ///< of its products
  Batching batching = usual_batches;
  int fewest_samples = 2;
  bool is_rehearsed = false;  ///< with its neighbours, which saves time but leaves no first call to measure
};

/// A GPU runs the full sizes, mostly in bf16. A CPU runs f32, shrunk to about 128 MiB of input.
struct Scale {
  bool gpu;
  ingot::DType activations;

  std::int64_t size(std::int64_t on_gpu, std::int64_t on_cpu) const { return gpu ? on_gpu : on_cpu; }
};

/// Every workload, `copy` first, at the sizes and types that suit the device. `peer.py` has the same sizes.
std::vector<Workload> all_workloads(ingot::Device device, std::optional<ingot::DType> activations);

/// Random inputs, stored on the default device.
Tensors make_inputs(const Workload& workload);

bool is_gpu(ingot::Device device);
int element_bytes(ingot::DType dtype);

}  // namespace bench
