// A step of training ViT-B/16. Products take the activations' type, and norms and the residual sums keep F32.
#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "models.hpp"

namespace bench {
namespace {

using namespace ingot;

// As in torch_vit.py.
constexpr std::int64_t width = 768, head_width = 64, layers = 12, image_size = 224, patch = 16, classes = 1000;

constexpr std::int64_t batch = 64, colours = 3, grid = image_size / patch, tokens = grid * grid + 1;

NamedTensors random_weights() {
  RandomWeights weights{DType::F32};
  weights.add_with_bias("patches", {width, colours, patch, patch});
  weights.add("class", {1, width});
  weights.add("places", {tokens, width});
  for (int i = 0; i < layers; ++i) {
    const std::string h = fmt::format("{}.", i);
    weights.add_with_bias(h + "first_norm", width);
    weights.add_with_bias(h + "qkv", {3 * width, width});
    weights.add_with_bias(h + "out", {width, width});
    weights.add_with_bias(h + "second_norm", width);
    weights.add_with_bias(h + "up", {4 * width, width});
    weights.add_with_bias(h + "down", {width, 4 * width});
  }
  weights.add_with_bias("last_norm", width);
  weights.add_with_bias("head", {classes, width});
  return std::move(weights.all);
}

Tensor logits(const NamedTensors& weights, const Tensor& images) {
  const auto narrow = [&](const Tensor& t) { return astype(t, images.dtype()); };
  const auto norm = [&](const std::string& name, const Tensor& t) {
    return layer_norm(t, weights.at(name + ".weight"), weights.at(name + ".bias"));
  };
  const auto dense = [&](const std::string& name, const Tensor& t) {
    return linear(narrow(t), narrow(weights.at(name + ".weight")), narrow(weights.at(name + ".bias")));
  };
  const Tensor features = conv(images, narrow(weights.at("patches.weight")), {.stride = patch});
  const Tensor patches = transpose(flatten(features, 2)) + narrow(weights.at("patches.bias"));
  Tensor x = concat({broadcast_to(weights.at("class.weight"), {batch, 1, width}), astype(patches, DType::F32)}, 1);
  x = x + weights.at("places.weight");
  for (int i = 0; i < layers; ++i) {
    const std::string h = fmt::format("{}.", i);
    const Tensor projected = reshape(dense(h + "qkv", norm(h + "first_norm", x)), {batch, tokens, 3, -1, head_width});
    const Tensors qkv = unstack(permute(projected, {2, 0, 3, 1, 4}));
    x = x + dense(h + "out", flatten(transpose(attention(qkv[0], qkv[1], qkv[2]), 1, 2), 2));
    x = x + dense(h + "down", gelu(dense(h + "up", norm(h + "second_norm", x))));
  }
  return dense("head", norm("last_norm", squeeze(slice(x, 1, {0, 1}), 1)));
}

Values patches_of(const Row& image) {
  Values rows(grid * grid);
  for (std::int64_t i = 0; i < std::ssize(image); ++i)
    rows[i / image_size % image_size / patch * grid + i % image_size / patch].push_back(image[i]);
  return rows;
}

double gelu_formula(double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }

Values formula(const NamedTensors& weights, const Row& image) {
  const Layers net{weights};
  Values x = net.dense("patches", patches_of(image)), places;
  x.insert(x.begin(), net.embedded("class", 0));
  for (std::int64_t i = 0; i < tokens; ++i) places.push_back(net.embedded("places", i));
  add_to(x, places);
  for (int i = 0; i < layers; ++i) {
    const std::string h = fmt::format("{}.", i);
    const Values qkv = net.dense(h + "qkv", net.layer_norm(h + "first_norm", x));
    add_to(x, net.dense(h + "out", attended(third(qkv, 0), third(qkv, 1), third(qkv, 2), head_width, Sight::All)));
    add_to(x, net.dense(h + "down", mapped(net.dense(h + "up", net.layer_norm(h + "second_norm", x)), gelu_formula)));
  }
  return net.dense("head", net.layer_norm("last_norm", {x.front()}));
}

Trial start(const Workload& workload, const Tensors& inputs) {
  const Tensor& images = inputs[0];
  const auto loss = [=](const NamedTensors& weights, const Tensor& targets) {
    return cross_entropy(astype(logits(weights, images), DType::F32), targets);
  };
  const auto last_image = [=](const NamedTensors& weights) {
    return formula(weights, take(images, batch - 1).to_vector<double>());
  };
  return training_trial({random_weights(), inputs[1], workload.dtype, loss, last_image, batch - 1});
}

}  // namespace

Workload vit_workload(Scale scale) {
  constexpr std::int64_t each_token = 3 * layers * (12 * width + 2 * tokens) + 2 * colours * patch * patch;
  return {.name = "vit_train",
          .dtype = scale.activations,
          .inputs = {{{batch, colours, image_size, image_size}}, {.shape = batch, .indices_below = classes}},
          .start = start,
          .flops = 2 * batch * tokens * width * each_token};
}

}  // namespace bench
