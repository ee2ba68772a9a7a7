// Optimizers, with torch.optim's formulas and defaults:
//
//   NamedTensors gradients = grad(loss(parameters), parameters);
//   parameters = optimizer.step(std::move(parameters), std::move(gradients));
//
// A step submits its work and returns fresh leaves. Parameters that are moved in are updated in place, and one that has
// no gradient stays as it is. The options may change between steps, which compiles and plans nothing.
// If a step throws, parameters that were moved in are still there: as they were if it was refused, and otherwise as it
// leaves them, to be computed when they are read.
#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "ingot/files.hpp"

namespace ingot {

struct SgdOptions {
  double learning_rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

class Sgd {
 public:
  explicit Sgd(SgdOptions initial = {}, Caller = {});

  [[nodiscard]] NamedTensors step(NamedTensors&& parameters, NamedTensors gradients, Caller = {});
  [[nodiscard]] NamedTensors step(const NamedTensors& parameters, NamedTensors gradients, Caller caller = {}) {
    return step(NamedTensors(parameters), std::move(gradients), caller);
  }

  /// NAME.momentum_buffer for each parameter, if there is momentum.
  NamedTensors state() const { return moments_; }
  void load_state(const NamedTensors& state, Caller = {});

  SgdOptions options;

 private:
  NamedTensors moments_;
};

struct AdamWOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9, beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 1e-2;
};

class AdamW {
 public:
  explicit AdamW(AdamWOptions initial = {}, Caller = {});

  [[nodiscard]] NamedTensors step(NamedTensors&& parameters, NamedTensors gradients, Caller = {});
  [[nodiscard]] NamedTensors step(const NamedTensors& parameters, NamedTensors gradients, Caller caller = {}) {
    return step(NamedTensors(parameters), std::move(gradients), caller);
  }

  /// NAME.exp_avg, NAME.exp_avg_sq and NAME.step for each parameter.
  NamedTensors state() const;
  void load_state(const NamedTensors& state, Caller = {});

  AdamWOptions options;

 private:
  NamedTensors moments_;
  std::map<std::string, std::int64_t> steps_;
};

/// The Euclidean norm of all the gradients together.
Tensor grad_norm(const NamedTensors& gradients, Caller = {});
/// Scales them all alike, so that `grad_norm` is at most `max_norm`.
[[nodiscard]] NamedTensors clip_grad_norm(NamedTensors gradients, double max_norm, Caller = {});
/// Brings each element into [-limit, limit].
[[nodiscard]] NamedTensors clip_grad_value(NamedTensors gradients, double limit, Caller = {});

}  // namespace ingot
