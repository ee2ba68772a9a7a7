#include "model.hpp"

#include <stdexcept>

namespace gpt2 {
namespace {

using namespace ingot;

bool is_dense_weight(const std::string& name) {
  return name.find(".c_") != std::string::npos && name.ends_with("weight");
}

/// Stores the new keys and values, and attends to them and to those before.
Tensor attend_with(Cache& cache, std::size_t layer, const std::vector<Tensor>& qkv, const Tensor& positions) {
  Tensor &keys = cache.keys[layer], &values = cache.values[layer];
  const Tensor places = reshape(positions, {1, 1, -1, 1});
  keys = scatter(keys, places, qkv[1], 2);
  values = scatter(values, places, qkv[2], 2);
  if (!cache.sliced_to) return attention(qkv[0], keys, values, {.mask = arange(keys.shape()[2]) <= places});
  const Slice filled{0, cache.sliced_to};
  return attention(qkv[0], slice(keys, 2, filled), slice(values, 2, filled), {.causal = true});
}

}  // namespace

NamedTensors load_weights(const std::filesystem::path& file, DType dtype) {
  NamedTensors weights = load(file);
  // The files also hold each layer's causal mask.
  std::erase_if(weights, [](const auto& entry) { return entry.first.ends_with(".attn.bias"); });
  for (auto& [name, weight] : weights) {
    weight = contiguous(astype(is_dense_weight(name) ? transpose(weight) : weight, dtype));
  }
  return weights;
}

void save_weights(const std::filesystem::path& file, NamedTensors weights) {
  for (auto& [name, weight] : weights) {
    if (is_dense_weight(name)) weight = transpose(weight);
  }
  save(file, weights, {{"format", "pt"}});
}

NamedTensors quantize_weights(NamedTensors weights, const Scheme& layers, const Scheme& words) {
  for (auto& [name, weight] : weights) {
    if (is_dense_weight(name)) weight = contiguous(quantize(weight, layers));
    if (name == "wte.weight") weight = contiguous(quantize(weight, words));
  }
  return weights;
}

Model::Model(const NamedTensors& weights, DType products) : products_(products) {
  const auto get = [&](const std::string& name) {
    if (!weights.contains(name)) throw std::runtime_error("the weights have no " + name);
    return weights.at(name);
  };
  words_ = get("wte.weight");
  places_ = get("wpe.weight");
  const auto layer = [&](const std::string& name, DType dtype) {
    return Layer{astype(get(name + ".weight"), dtype), astype(get(name + ".bias"), dtype)};
  };
  const DType own = words_.dtype();
  for (std::string h = "h.0."; weights.contains(h + "ln_1.weight"); h = "h." + std::to_string(blocks_.size()) + ".") {
    blocks_.push_back({layer(h + "ln_1", own), layer(h + "attn.c_attn", products), layer(h + "attn.c_proj", products),
                       layer(h + "ln_2", own), layer(h + "mlp.c_fc", products), layer(h + "mlp.c_proj", products)});
  }
  last_norm_ = layer("ln_f", own);
}

Cache Model::empty_cache() const {
  const Shape shape{1, words_.shape()[1] / head_width, context(), head_width};
  Cache cache;
  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    cache.keys.push_back(contiguous(zeros(shape, {products_})));
    cache.values.push_back(contiguous(zeros(shape, {products_})));
  }
  return cache;
}

Tensor Model::features(const Tensor& tokens, const Tensor& positions, Cache* cache) const {
  Tensor x = embedding(tokens, words_) + embedding(positions, places_);
  const Shape by_head{x.shape()[0], x.shape()[1], 3, -1, head_width};
  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    const Block& block = blocks_[i];
    const Tensor projected = reshape(dense(block.qkv, norm(block.first_norm, x)), by_head);
    const std::vector<Tensor> qkv = unstack(permute(projected, {2, 0, 3, 1, 4}));
    const Tensor seen =
        cache != nullptr ? attend_with(*cache, i, qkv, positions) : attention(qkv[0], qkv[1], qkv[2], {.causal = true});
    x = x + dense(block.out, flatten(transpose(seen, 1, 2), 2));
    x = x + dense(block.down, gelu_tanh(dense(block.up, norm(block.second_norm, x))));
  }
  return norm(last_norm_, x);
}

Tensor Model::logits(const Tensor& features) const {
  return linear(astype(features, products_), astype(words_, products_));
}

Tensor Model::loss(const Tensor& tokens, const Tensor& targets) const {
  const Tensor scores = logits(features(tokens, arange(tokens.shape()[1])));
  return cross_entropy(astype(flatten(scores, 0, 1), DType::F32), flatten(targets));
}

}  // namespace gpt2
