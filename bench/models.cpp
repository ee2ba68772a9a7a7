#include "models.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <stdexcept>

#include "reference.hpp"

namespace bench {
namespace {

using namespace ingot;

// What the roundings of a dozen layers come to in a loss.
constexpr double loss_roundings = 0.5;

Tensor random_weight(const Shape& shape, double mean, DType dtype) {
  return contiguous(astype(randn(shape) * 0.02 + mean, dtype));
}

class Training {
 public:
  explicit Training(Classifier model) : model_(std::move(model)) {
    for (auto& [name, weight] : model_.weights) weight = require_grad(weight);
  }

  Tensors call() { return {step(model_.targets)}; }

  /// A step that ignores all but a few targets runs the same kernels, and has a loss that a formula can afford. The
  /// gradients are only seen to lower the loss.
  void check(const Tensors& /*outputs*/) {
    const auto loss = step(model_.targets).item<double>(), first = first_loss_.item<double>();
    if (std::isnan(loss) || loss >= first) {
      throw std::runtime_error(fmt::format("the loss went from {} to {}", first, loss));
    }
    const std::vector<std::int64_t> targets = model_.targets.to_vector<std::int64_t>();
    std::vector few(targets.size(), ClassLossOptions{}.ignore_index);
    const Values logits = model_.formula(model_.weights);
    double expected = 0;
    for (std::int64_t i = model_.first_checked; const Row& row : logits) {
      double total = 0;
      for (const double logit : row) total += std::exp(logit);
      expected += (std::log(total) - row[targets[i]]) / static_cast<double>(logits.size());
      few[i] = targets[i];
      ++i;
    }
    // A loss's error is that of the logits, however small the loss is.
    const double miss = std::abs(step(tensor(few, model_.targets.shape())).item<double>() - expected);
    if (miss <= loss_roundings * tolerance(model_.products) * first) return;
    throw std::runtime_error(fmt::format("the loss of {} targets is {} away from {}", logits.size(), miss, expected));
  }

 private:
  Tensor step(const Tensor& targets) {
    const Tensor loss = model_.loss(model_.weights, targets);
    NamedTensors gradients = grad(loss, model_.weights);
    model_.weights = optimizer_.step(std::move(model_.weights), std::move(gradients));
    if (!first_loss_.defined()) first_loss_ = detach(loss);
    return detach(loss);
  }

  Classifier model_;
  Tensor first_loss_;
  AdamW optimizer_;
};

struct Decoding {
  std::function<Tensor()> logits;
  std::function<Row()> formula;
  double roundings;
  std::int64_t chosen = 0;
  Row expected = {};

  Tensors call() {
    const Tensor next = argmax(logits(), -1);
    chosen = next.item<std::int64_t>();
    return {next};
  }

  void check(const Tensors& /*outputs*/) {
    if (expected.empty()) expected = formula();
    const Tensor actual = logits();
    const double relative = roundings * tolerance(actual.dtype());
    check_close("the logits", actual.to_vector<double>(), expected, relative);
    check_close("the chosen logit", {expected.at(chosen)}, {std::ranges::max(expected)}, relative);
  }
};

template <class State>
Trial trial_of(State state) {
  const auto shared = std::make_shared<State>(std::move(state));
  return {std::bind_front(&State::call, shared), std::bind_front(&State::check, shared)};
}

}  // namespace

void RandomWeights::add(const std::string& name, const Shape& shape) {
  all[name + ".weight"] = random_weight(shape, shape.size() == 1 ? 1 : 0, dtype);
}

void RandomWeights::add_with_bias(const std::string& name, const Shape& shape) {
  add(name, shape);
  all[name + ".bias"] = random_weight(shape[0], 0, dtype);
}

Tensor random_cache(const Shape& shape, DType dtype) { return contiguous(astype(randn(shape), dtype)); }

Trial training_trial(Classifier model) { return trial_of(Training(std::move(model))); }

Trial decoding_trial(std::function<Tensor()> logits, std::function<Row()> formula, double roundings) {
  return trial_of(Decoding{std::move(logits), std::move(formula), roundings});
}

}  // namespace bench
