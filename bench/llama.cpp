// A decoder with the sizes of Llama 3.2 1B: RMS norms, rotary positions, grouped-query attention and SwiGLU.
#include <fmt/core.h>

#include <cmath>
#include <memory>

#include "models.hpp"

namespace bench {
namespace {

using namespace ingot;

// As in torch_llama.py.
constexpr std::int64_t width = 2048, hidden_width = 8192, head_width = 64, shared_heads = 8, layers = 16;
constexpr std::int64_t context = 2048, vocabulary = 128256, decoded_position = 1024;
constexpr double rotary_base = 500000, norm_eps = 1e-5;

constexpr std::int64_t pairs = head_width / 2, shared_width = shared_heads * head_width;
// Each random gated layer magnifies the errors before it, which leaves a few percent in a logit. F32 checks closely.
constexpr double roundings = 16;

NamedTensors random_weights(DType dtype) {
  RandomWeights weights{dtype};
  weights.add("words", {vocabulary, width});
  for (int i = 0; i < layers; ++i) {
    const std::string h = fmt::format("{}.", i);
    weights.add(h + "first_norm", width);
    weights.add(h + "q", {width, width});
    weights.add(h + "k", {shared_width, width});
    weights.add(h + "v", {shared_width, width});
    weights.add(h + "out", {width, width});
    weights.add(h + "second_norm", width);
    weights.add(h + "gate", {hidden_width, width});
    weights.add(h + "up", {hidden_width, width});
    weights.add(h + "down", {width, hidden_width});
  }
  weights.add("last_norm", width);
  return std::move(weights.all);
}

struct Block {
  Tensor first_norm, q, k, v, out, second_norm, gate, up, down;
  Tensor keys, values;  ///< [1, shared heads, context, head width]
};

struct Llama {
  Tensor words, last_norm, frequencies;
  std::vector<Block> blocks;

  Llama(const NamedTensors& weights, DType dtype)
      : words(weights.at("words.weight")),
        last_norm(weights.at("last_norm.weight")),
        frequencies(contiguous(pow(rotary_base, astype(arange(pairs), DType::F32) / -pairs))) {
    const Shape cache{1, shared_heads, context, head_width};
    for (int i = 0; i < layers; ++i) {
      const auto get = [&](const char* name) { return weights.at(fmt::format("{}.{}.weight", i, name)); };
      blocks.push_back({get("first_norm"), get("q"), get("k"), get("v"), get("out"), get("second_norm"), get("gate"),
                        get("up"), get("down"), random_cache(cache, dtype), random_cache(cache, dtype)});
    }
  }

  /// Of tokens [1, length] at positions [length].
  Tensor logits(const Tensor& tokens, const Tensor& positions) {
    Tensor x = embedding(tokens, words);
    const Tensor places = reshape(positions, {1, 1, -1, 1}), visible = arange(context) <= places;
    const Tensor angles = astype(places, DType::F32) * concat({frequencies, frequencies});
    const Tensor cosines = astype(cos(angles), x.dtype()), sines = astype(sin(angles), x.dtype());
    const auto by_head = [&](const Tensor& t) {
      return transpose(reshape(t, {1, t.shape()[1], -1, head_width}), 1, 2);
    };
    const auto rotated = [&](const Tensor& t) {
      const Tensors halves = split(t, 2, -1);
      return t * cosines + concat({-halves[1], halves[0]}, -1) * sines;
    };
    for (Block& block : blocks) {
      Tensor h = rms_norm(x, block.first_norm, norm_eps);
      const Tensor q = rotated(by_head(linear(h, block.q)));
      block.keys = scatter(block.keys, places, rotated(by_head(linear(h, block.k))), 2);
      block.values = scatter(block.values, places, by_head(linear(h, block.v)), 2);
      const Tensor seen = attention(q, block.keys, block.values, {.mask = visible});
      x = x + linear(flatten(transpose(seen, 1, 2), 2), block.out);
      h = rms_norm(x, block.second_norm, norm_eps);
      x = x + linear(silu(linear(h, block.gate)) * linear(h, block.up), block.down);
    }
    return linear(rms_norm(x, last_norm, norm_eps), words);
  }
};

Values rotated_formula(Values token) {
  Row& row = token.front();
  for (std::int64_t i = 0; i < std::ssize(row); ++i) {
    if (i % head_width >= pairs) continue;
    const double angle = decoded_position * std::pow(rotary_base, -static_cast<double>(i % head_width) / pairs);
    const double a = row[i], b = row[i + pairs];
    row[i] = a * std::cos(angle) - b * std::sin(angle);
    row[i + pairs] = b * std::cos(angle) + a * std::sin(angle);
  }
  return token;
}

Row formula(const NamedTensors& weights, const std::vector<Block>& blocks, std::int64_t token) {
  const Layers net{weights};
  Values x{net.embedded("words", token)};
  for (int i = 0; i < layers; ++i) {
    const std::string h = fmt::format("{}.", i);
    Values normed = net.rms_norm(h + "first_norm", x);
    const Values q = rotated_formula(net.dense(h + "q", normed));
    const Values keys = after_cached(blocks[i].keys, decoded_position, rotated_formula(net.dense(h + "k", normed)));
    const Values values = after_cached(blocks[i].values, decoded_position, net.dense(h + "v", normed));
    add_to(x, net.dense(h + "out", attended(q, keys, values, head_width, Sight::Causal)));
    normed = net.rms_norm(h + "second_norm", x);
    const Row gate = net.dense(h + "gate", normed).front();
    Values hidden = net.dense(h + "up", normed);
    for (std::int64_t k = 0; k < hidden_width; ++k) hidden[0][k] *= gate[k] / (1 + std::exp(-gate[k]));
    add_to(x, net.dense(h + "down", hidden));
  }
  return net.dense("words", net.rms_norm("last_norm", x)).front();
}

Trial start(const Workload& workload, const Tensors& inputs) {
  const NamedTensors weights = random_weights(workload.dtype);
  const auto model = std::make_shared<Llama>(weights, workload.dtype);
  const Tensor& token = inputs[0];
  const Tensor position = tensor({decoded_position});
  return decoding_trial([=] { return model->logits(token, position); },
                        [=] { return formula(weights, model->blocks, token.item<std::int64_t>()); }, roundings);
}

}  // namespace

Workload llama_workload(Scale scale) {
  constexpr std::int64_t each_layer = 2 * (width + shared_width + decoded_position) + 3 * hidden_width;
  return {.name = "llama_decode",
          .dtype = scale.activations,
          .inputs = {{.shape = {1, 1}, .indices_below = vocabulary}},
          .start = start,
          .flops = 2 * width * (layers * each_layer + vocabulary)};
}

}  // namespace bench
