// The smallest GPT-2, which is the example's model: a step of training, and one of decoding.
#include <fmt/core.h>

#include <cmath>
#include <memory>
#include <numbers>

#include "gpt2/model.hpp"
#include "models.hpp"

namespace bench {
namespace {

using namespace ingot;

// As in torch_gpt2.py.
constexpr std::int64_t width = 768, layers = 12, context = 1024, vocabulary = 50304, decoded_position = 512;

constexpr std::int64_t batch = 16, checked_tokens = 4;
constexpr double roundings = 4;  // a dozen layers' worth

NamedTensors random_weights(DType dtype) {
  RandomWeights weights{dtype};
  weights.add("wte", {vocabulary, width});
  weights.add("wpe", {context, width});
  for (int i = 0; i < layers; ++i) {
    const std::string h = fmt::format("h.{}.", i);
    weights.add_with_bias(h + "ln_1", width);
    weights.add_with_bias(h + "attn.c_attn", {3 * width, width});
    weights.add_with_bias(h + "attn.c_proj", {width, width});
    weights.add_with_bias(h + "ln_2", width);
    weights.add_with_bias(h + "mlp.c_fc", {4 * width, width});
    weights.add_with_bias(h + "mlp.c_proj", {width, 4 * width});
  }
  weights.add_with_bias("ln_f", width);
  return std::move(weights.all);
}

double gelu_formula(double x) {
  return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
}

/// The logits after each token. With a cache, the tokens start at the decoded position.
Values formula(const NamedTensors& weights, const Tensor& tokens, const gpt2::Cache* cache = nullptr) {
  const Layers net{weights};
  Values x, places;
  for (std::int64_t position = cache != nullptr ? decoded_position : 0; const int token : tokens.to_vector<int>()) {
    x.push_back(net.embedded("wte", token));
    places.push_back(net.embedded("wpe", position++));
  }
  add_to(x, places);
  for (int i = 0; i < layers; ++i) {
    const std::string h = fmt::format("h.{}.", i);
    const Values qkv = net.dense(h + "attn.c_attn", net.layer_norm(h + "ln_1", x));
    Values keys = third(qkv, 1), values = third(qkv, 2);
    if (cache != nullptr) {
      keys = after_cached(cache->keys[i], decoded_position, keys);
      values = after_cached(cache->values[i], decoded_position, values);
    }
    add_to(x, net.dense(h + "attn.c_proj", attended(third(qkv, 0), keys, values, gpt2::head_width, Sight::Causal)));
    const Values hidden = net.dense(h + "mlp.c_fc", net.layer_norm(h + "ln_2", x));
    add_to(x, net.dense(h + "mlp.c_proj", mapped(hidden, gelu_formula)));
  }
  return net.dense("wte", net.layer_norm("ln_f", x));
}

Trial start_training(const Workload& workload, const Tensors& inputs) {
  const DType products = workload.dtype;
  const Tensor& tokens = inputs[0];
  const auto loss = [=](const NamedTensors& weights, const Tensor& targets) {
    return gpt2::Model(weights, products).loss(tokens, targets);
  };
  const auto last_row = [=](const NamedTensors& weights) {
    return formula(weights, slice(tokens, {{-1}, {0, checked_tokens}}));
  };
  return training_trial({random_weights(DType::F32), inputs[1], products, loss, last_row, (batch - 1) * context});
}

Trial start_decoding(std::optional<Scheme> scheme, const Workload& workload, const Tensors& inputs) {
  NamedTensors weights = random_weights(workload.dtype);
  for (auto& [name, weight] : weights) {
    if (scheme && weight.shape().size() == 2) weight = contiguous(quantize(weight, *scheme));
  }
  const gpt2::Model model(weights, workload.dtype);
  const auto cache = std::make_shared<gpt2::Cache>(model.empty_cache());
  for (Tensors* part : {&cache->keys, &cache->values}) {
    for (Tensor& layer : *part) layer = random_cache(layer.shape(), workload.dtype);
  }
  const Tensor& token = inputs[0];
  const Tensor position = tensor({decoded_position});
  return decoding_trial([=] { return model.logits(model.features(token, position, cache.get())); },
                        [=] { return formula(weights, token, cache.get()).front(); }, roundings);
}

double forward_flops_per_token(std::int64_t keys_seen) {
  return static_cast<double>(2 * width * (layers * (12 * width + 2 * keys_seen) + vocabulary));
}

}  // namespace

std::vector<Workload> gpt2_workloads(Scale scale) {
  const Workload decode{.name = "gpt2_decode",
                        .dtype = scale.activations,
                        .inputs = {{.shape = {1, 1}, .indices_below = vocabulary}},
                        .start = std::bind_front(start_decoding, std::nullopt),
                        .flops = forward_flops_per_token(decoded_position)};
  Workload int8 = decode;
  int8.name += "_int8";
  int8.start = std::bind_front(start_decoding, Scheme{Format::I8, per_axis(0)});
  if (!scale.gpu) return {decode, int8};
  const Workload train{.name = "gpt2_train",
                       .dtype = scale.activations,
                       .inputs = std::vector<Input>(2, {.shape = {batch, context}, .indices_below = vocabulary}),
                       .start = start_training,
                       .flops = 3 * batch * context * forward_flops_per_token(context / 2)};
  return {decode, int8, train};
}

}  // namespace bench
