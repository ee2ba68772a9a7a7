#include "ingot/optimizers.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "ingot/creation.hpp"
#include "ingot/gradients.hpp"
#include "nn/checks.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"
#include "tensor/history.hpp"

namespace ingot {
namespace {

const std::string velocity_suffix = ".momentum_buffer";
const std::string mean_suffix = ".exp_avg", square_suffix = ".exp_avg_sq", step_suffix = ".step";

/// A step's numbers as tensors. Parameters that have the same ones share them, so that a kernel that updates many
/// takes them only once.
template <std::size_t count>
class Factors {
 public:
  using Numbers = std::array<double, count>;
  using Tensors = std::array<Tensor, count>;

  /// Calls with one `key` have the same numbers. Comparing those would make the plan depend on their values.
  Tensors operator()(const Call& call, const Tensor& like, const Numbers& numbers, std::int64_t key = 0) {
    for (const auto& [known_key, known] : made_) {
      if (known_key == key && known[0].dtype() == like.dtype() && known[0].device() == like.device()) return known;
    }
    Tensors tensors;
    for (std::size_t i = 0; i < count; ++i) tensors[i] = constant(call, numbers[i], like.dtype(), like.device());
    return made_.emplace_back(key, tensors).second;
  }

 private:
  std::vector<std::pair<std::int64_t, Tensors>> made_;
};

/// A fresh leaf, which is distributed if the old one was.
Tensor successor(const Tensor& parameter, const Tensor& value) {
  Tensor leaf = require_grad(value);
  if (parameter.history()) leaf.history()->mark = parameter.history()->mark;
  return leaf;
}

/// One step's work on the parameters and their moments. They change only once nothing more can be refused.
class Update {
 public:
  Update(const Call& call, NamedTensors& parameters, NamedTensors& moments)
      : call_(call), parameters_(parameters), moments_(moments) {}

  /// What a moment was after the last step; zeros before the first.
  Tensor moment(const std::string& key, const Tensor& like) const {
    const auto found = moments_.find(key);
    if (found == moments_.end()) return zeros_like(like);
    if (found->second.shape() != like.shape()) {
      call_.refuse("the state {:?} is {}, but its parameter has the shape {}", key, describe(found->second),
                   ir::to_string(like.shape()));
    }
    return astype(to(found->second, like.device()), like.dtype());
  }

  Tensor keep(const std::string& key, const Tensor& moment) {
    // Otherwise each run of the program would start from the same moment.
    if (is_captured(moment) && !(moments_.contains(key) && is_captured(moments_.at(key))))
      call_.refuse("in a recording the state {:?} must be an input: give it to load_state, and make state() an output",
                   key);
    return next_moments_[key] = moment;
  }

  /// The formula gets a name, a parameter and its gradient, with half types as F32, and returns the new parameter.
  template <class Formula>
  void record(const NamedTensors& gradients, const Formula& formula) {
    const GradScope off(GradMode::Off);
    for (const auto& [name, gradient] : gradients) {
      const Tensor& parameter = checked_parameter(name, gradient);
      const DType working = working_type(parameter.dtype());
      const Tensor next = formula(name, astype(parameter, working), astype(gradient, working));
      next_parameters_[name] = successor(parameter, astype(next, parameter.dtype()));
    }
  }

  /// Lets go of the old values first, so that the new ones can take their buffers.
  NamedTensors submit() {
    std::vector<Tensor> results;
    for (const auto& [name, parameter] : next_parameters_) results.push_back(parameters_[name] = parameter);
    for (const auto& [key, moment] : next_moments_) results.push_back(moments_[key] = moment);
    eval(results);
    return std::move(parameters_);
  }

 private:
  const Tensor& checked_parameter(const std::string& name, const Tensor& gradient) const {
    const auto found = parameters_.find(name);
    if (found == parameters_.end()) call_.refuse("there is a gradient for {:?}, but no such parameter", name);
    const Tensor& parameter = found->second;
    check_same_device(call_, call_.input(parameter), call_.input(gradient));
    if (!ir::is_float(parameter.dtype()))
      call_.refuse("the parameter {:?} is {}, not a float", name, describe(parameter));
    if (gradient.shape() != parameter.shape()) {
      call_.refuse("the parameter {:?} is {}, but its gradient is {}", name, describe(parameter), describe(gradient));
    }
    return parameter;
  }

  const Call& call_;
  NamedTensors &parameters_, &moments_;
  // The old ones stay until all is recorded: a window that alone kept them alive would count as full, and cut the step.
  NamedTensors next_parameters_, next_moments_;
};

void check_options(const Call& call, const SgdOptions& options) {
  check_not_negative(call, "the learning rate", options.learning_rate);
  check_not_negative(call, "the momentum", options.momentum);
  check_not_negative(call, "the weight decay", options.weight_decay);
  if (options.nesterov && options.momentum == 0) call.refuse("Nesterov's method needs momentum");
}

void check_options(const Call& call, const AdamWOptions& options) {
  check_not_negative(call, "the learning rate", options.learning_rate);
  check_not_negative(call, "eps", options.eps);
  check_not_negative(call, "the weight decay", options.weight_decay);
  for (const double beta : {options.beta1, options.beta2}) {
    if (std::isnan(beta) || beta < 0 || beta >= 1) call.refuse("the beta {} is not in [0, 1)", beta);
  }
}

std::int64_t checked_step_count(const Call& call, const std::string& key, const Tensor& count) {
  const std::int64_t steps = call.input(count).size() == 1 ? count.item<std::int64_t>() : -1;
  if (steps < 0 || steps > ir::max_elements) call.refuse("the state {:?} is not a number of steps", key);
  return steps;
}

}  // namespace

Sgd::Sgd(SgdOptions initial, Caller caller) : options(initial) { check_options({"Sgd", caller.line}, options); }

NamedTensors Sgd::step(NamedTensors&& parameters, NamedTensors gradients, Caller caller) {
  const Composite call("Sgd::step", caller.line);
  check_options(call, options);
  Update update(call, parameters, moments_);
  Factors<3> factors;
  update.record(gradients, [&](const std::string& name, const Tensor& p, const Tensor& g) {
    const auto [rate, momentum, decay] =
        factors(call, p, {-options.learning_rate, options.momentum, options.weight_decay});
    const Tensor slope = options.weight_decay == 0 ? g : fma(p, decay, g);
    if (options.momentum == 0) return fma(slope, rate, p);
    const std::string key = name + velocity_suffix;
    const Tensor velocity = update.keep(key, fma(update.moment(key, p), momentum, slope));
    return fma(options.nesterov ? fma(velocity, momentum, slope) : velocity, rate, p);
  });
  gradients.clear();
  return update.submit();
}

void Sgd::load_state(const NamedTensors& state, Caller caller) {
  const Call call("Sgd::load_state", caller.line);
  for (const auto& [key, moment] : state) {
    if (!key.ends_with(velocity_suffix)) call.refuse("{:?} is no part of this optimizer's state", key);
    call.input(moment);
  }
  moments_ = state;
}

AdamW::AdamW(AdamWOptions initial, Caller caller) : options(initial) { check_options({"AdamW", caller.line}, options); }

NamedTensors AdamW::step(NamedTensors&& parameters, NamedTensors gradients, Caller caller) {
  const Composite call("AdamW::step", caller.line);
  check_options(call, options);
  Update update(call, parameters, moments_);
  Factors<7> factors;
  update.record(gradients, [&](const std::string& name, const Tensor& p, const Tensor& g) {
    const std::int64_t steps = (steps_.contains(name) ? steps_.at(name) : 0) + 1;
    // The moments start at 0, which biases them. Both corrections go into the numbers, and cost the kernel nothing.
    const double mean_share = 1 - std::pow(options.beta1, steps);
    const double root_share = std::sqrt(1 - std::pow(options.beta2, steps));
    const auto [beta1, rest1, beta2, rest2, eps, rate, decay] =
        factors(call, p,
                {options.beta1, 1 - options.beta1, options.beta2, 1 - options.beta2, options.eps * root_share,
                 -options.learning_rate * root_share / mean_share, 1 - options.learning_rate * options.weight_decay},
                steps);
    const std::string mean_key = name + mean_suffix, square_key = name + square_suffix;
    const Tensor mean = update.keep(mean_key, fma(update.moment(mean_key, p), beta1, g * rest1));
    const Tensor mean_square = update.keep(square_key, fma(update.moment(square_key, p), beta2, square(g) * rest2));
    return fma(mean / (sqrt(mean_square) + eps), rate, p * decay);
  });
  for (const auto& [name, gradient] : gradients) ++steps_[name];
  gradients.clear();
  return update.submit();
}

NamedTensors AdamW::state() const {
  NamedTensors all = moments_;
  for (const auto& [name, steps] : steps_) all[name + step_suffix] = to(steps, "host");
  return all;
}

void AdamW::load_state(const NamedTensors& state, Caller caller) {
  const Call call("AdamW::load_state", caller.line);
  NamedTensors moments;
  std::map<std::string, std::int64_t> steps;
  for (const auto& [key, value] : state) {
    const std::string name = key.substr(0, key.rfind('.'));
    const std::array keys{name + mean_suffix, name + square_suffix, name + step_suffix};
    if (std::ranges::count(keys, key) == 0) call.refuse("{:?} is no part of this optimizer's state", key);
    for (const std::string& needed : keys) {
      if (!state.contains(needed)) call.refuse("the state has {:?}, but not {:?}", key, needed);
    }
    if (key.ends_with(step_suffix)) {
      steps[name] = checked_step_count(call, key, value);
    } else {
      moments[key] = call.input(value);
    }
  }
  moments_ = std::move(moments);
  steps_ = std::move(steps);
}

}  // namespace ingot
