#include "gpt2.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <stdexcept>

#include "gpt2_formula.hpp"
#include "reference.hpp"

namespace bench {
namespace {

using namespace ingot;

// As in torch_gpt2.py.
constexpr std::int64_t width = 768, layers = 12, context = 1024, vocabulary = 50304, decoded_position = 512;

constexpr std::int64_t checked_tokens = 4;
// Twelve layers' worth, for the logits; and what they come to in a loss.
constexpr double roundings = 4, loss_roundings = 0.5;

NamedTensors random_weights(DType dtype) {
  NamedTensors weights;
  const auto add = [&](const std::string& name, const Shape& shape, double mean = 0) {
    weights[name] = contiguous(astype(randn(shape) * 0.02 + mean, dtype));
  };
  const auto add_layer = [&](const std::string& name, const Shape& shape) {
    add(name + ".weight", shape, shape.size() == 1 ? 1 : 0);
    add(name + ".bias", shape[0]);
  };
  add("wte.weight", {vocabulary, width});
  add("wpe.weight", {context, width});
  for (int i = 0; i < layers; ++i) {
    const std::string h = fmt::format("h.{}.", i);
    add_layer(h + "ln_1", width);
    add_layer(h + "attn.c_attn", {3 * width, width});
    add_layer(h + "attn.c_proj", {width, width});
    add_layer(h + "ln_2", width);
    add_layer(h + "mlp.c_fc", {4 * width, width});
    add_layer(h + "mlp.c_proj", {width, 4 * width});
  }
  add_layer("ln_f", width);
  return weights;
}

/// The inputs are the tokens and their targets.
class Training {
 public:
  Training(DType products, const Tensors& inputs)
      : products_(products), tokens_(inputs[0]), targets_(inputs[1]), weights_(random_weights(DType::F32)) {
    for (auto& [name, weight] : weights_) weight = require_grad(weight);
  }

  Tensors call() { return {step(targets_)}; }

  /// A step that ignores all but the first few targets of the last row runs the same kernels, and has a loss that a
  /// formula can afford. The gradients are only seen to lower the loss.
  void check(const Tensors& /*outputs*/) {
    const auto loss = step(targets_).item<double>(), first = first_loss_.item<double>();
    if (std::isnan(loss) || loss >= first) {
      throw std::runtime_error(fmt::format("the loss went from {} to {}", first, loss));
    }
    const auto checked = [](const Tensor& x) { return slice(x, {{-1}, {0, checked_tokens}}); };
    const Values logits = gpt2_formula(weights_, checked(tokens_).to_vector<std::int64_t>());
    double expected = 0;
    for (std::size_t i = 0; const int target : checked(targets_).to_vector<int>()) {
      double total = 0;
      for (const double logit : logits[i]) total += std::exp(logit);
      expected += (std::log(total) - logits[i++][target]) / checked_tokens;
    }
    const Tensor ignored = full_like(targets_, ClassLossOptions{}.ignore_index);
    const Tensor few = contiguous(slice_assign(ignored, {{-1}, {0, checked_tokens}}, checked(targets_)));
    // A loss's error is that of the logits, however small the loss is.
    const double miss = std::abs(step(few).item<double>() - expected);
    if (miss <= loss_roundings * tolerance(products_) * first) return;
    throw std::runtime_error(fmt::format("the loss of {} tokens is {} away from {}", checked_tokens, miss, expected));
  }

 private:
  Tensor step(const Tensor& targets) {
    const Tensor loss = gpt2::Model(weights_, products_).loss(tokens_, targets);
    NamedTensors gradients = grad(loss, weights_);
    weights_ = optimizer_.step(std::move(weights_), std::move(gradients));
    if (!first_loss_.defined()) first_loss_ = detach(loss);
    return detach(loss);
  }

  DType products_;
  Tensor tokens_, targets_, first_loss_;
  NamedTensors weights_;
  AdamW optimizer_;
};

/// The input is the token.
class Decoding {
 public:
  Decoding(DType dtype, const Tensors& inputs)
      : token_(inputs[0]), weights_(random_weights(dtype)), model_(weights_, dtype), cache_(model_.empty_cache()) {
    for (Tensors* part : {&cache_.keys, &cache_.values}) {
      for (Tensor& layer : *part) layer = contiguous(astype(randn(layer.shape()), dtype));
    }
  }

  Tensors call() {
    const Tensor next = argmax(logits(), -1);
    chosen_ = next.item<std::int64_t>();
    return {next};
  }

  void check(const Tensors& /*outputs*/) {
    if (expected_.empty()) {
      expected_ = gpt2_formula(weights_, token_.to_vector<std::int64_t>(), cache_, decoded_position).front();
    }
    const Tensor actual = logits();
    const double relative = roundings * tolerance(actual.dtype());
    check_close("the logits", actual.to_vector<double>(), expected_, relative);
    check_close("the chosen logit", {expected_.at(chosen_)}, {std::ranges::max(expected_)}, relative);
  }

 private:
  Tensor logits() { return model_.logits(model_.features(token_, position_, &cache_)); }

  Tensor token_, position_ = tensor({decoded_position});
  NamedTensors weights_;
  gpt2::Model model_;
  gpt2::Cache cache_;
  std::int64_t chosen_ = 0;
  std::vector<double> expected_;
};

template <class State>
Trial started(const Workload& workload, const Tensors& inputs) {
  const auto state = std::make_shared<State>(workload.dtype, inputs);
  return {std::bind_front(&State::call, state), std::bind_front(&State::check, state)};
}

double forward_flops_per_token(std::int64_t keys_seen) {
  return static_cast<double>(2 * width * (layers * (12 * width + 2 * keys_seen) + vocabulary));
}

}  // namespace

std::vector<Workload> gpt2_workloads(Scale scale) {
  constexpr std::int64_t batch = 16;
  const Workload decode{.name = "gpt2_decode",
                        .dtype = scale.activations,
                        .inputs = {{.shape = {1, 1}, .indices_below = vocabulary}},
                        .start = started<Decoding>,
                        .flops = forward_flops_per_token(decoded_position)};
  if (!scale.gpu) return {decode};
  const Workload train{.name = "gpt2_train",
                       .dtype = scale.activations,
                       .inputs = std::vector<Input>(2, {.shape = {batch, context}, .indices_below = vocabulary}),
                       .start = started<Training>,
                       .flops = 3 * batch * context * forward_flops_per_token(context / 2)};
  return {decode, train};
}

}  // namespace bench
