// Whole transformers on random weights, and the two ways in which they are timed and checked.
#pragma once
#include "layers.hpp"

namespace bench {

std::vector<Workload> gpt2_workloads(Scale scale);
// These are for GPUs only.
Workload llama_workload(Scale scale);
Workload vit_workload(Scale scale);

struct RandomWeights {
  ingot::DType dtype;
  ingot::NamedTensors all = {};

  /// As `NAME.weight`. One of rank 1 is a norm's gain.
  void add(const std::string& name, const ingot::Shape& shape);
  void add_with_bias(const std::string& name, const ingot::Shape& shape);
};

/// A full cache of keys or values.
ingot::Tensor random_cache(const ingot::Shape& shape, ingot::DType dtype);

struct Classifier {
  ingot::NamedTensors weights;
  ingot::Tensor targets;
  ingot::DType products;
  std::function<ingot::Tensor(const ingot::NamedTensors& weights, const ingot::Tensor& targets)> loss;
  /// The logits of a few neighbouring targets, which start at `first_checked` in row-major order.
  std::function<Values(const ingot::NamedTensors& weights)> formula;
  std::int64_t first_checked = 0;
};

/// Each call is a step of AdamW.
Trial training_trial(Classifier model);

/// Each call picks the likeliest token, and reads it. The logits may be off by `roundings` times a kernel's tolerance.
Trial decoding_trial(std::function<ingot::Tensor()> logits, std::function<Row()> formula, double roundings);

}  // namespace bench
