// GPT-2, of any of its sizes, as plain eager code.
#pragma once
#include <ingot/ingot.hpp>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace gpt2 {

using ingot::DType;
using ingot::NamedTensors;
using ingot::Tensor;

inline constexpr std::int64_t head_width = 64;

// The files are Hugging Face's, whose layers are [inputs, outputs]. In memory they are as `linear` takes them.
NamedTensors load_weights(const std::filesystem::path& file, DType dtype);
void save_weights(const std::filesystem::path& file, NamedTensors weights);
/// The matrices that are multiplied: those of the layers, and the table of words. The model takes them as they are.
NamedTensors quantize_weights(NamedTensors weights, const ingot::Scheme& layers, const ingot::Scheme& words);

/// The keys and values of earlier tokens: for each layer, [1, heads, context, head width].
struct Cache {
  std::vector<Tensor> keys, values;
  /// If set, attention takes a slice of so many positions. Otherwise it takes them all, and masks those to come.
  std::optional<std::int64_t> sliced_to = {};
};

class Model {
 public:
  /// Products take the given type. Norms and the residual sums keep that of the weights.
  Model(const NamedTensors& weights, DType products);

  std::int64_t context() const { return places_.shape()[0]; }
  Cache empty_cache() const;

  /// From tokens [batch, length] at positions [length] to [batch, length, width]. A cache is updated in place.
  Tensor features(const Tensor& tokens, const Tensor& positions, Cache* cache = nullptr) const;
  Tensor logits(const Tensor& features) const;
  Tensor loss(const Tensor& tokens, const Tensor& targets) const;

 private:
  struct Layer {
    Tensor weight, bias;
  };
  struct Block {
    Layer first_norm, qkv, out, second_norm, up, down;
  };

  static Tensor norm(const Layer& layer, const Tensor& x) { return layer_norm(x, layer.weight, layer.bias); }
  Tensor dense(const Layer& layer, const Tensor& x) const {
    return linear(astype(x, products_), layer.weight, layer.bias);
  }

  DType products_;
  Tensor words_, places_;
  std::vector<Block> blocks_;
  Layer last_norm_;
};

}  // namespace gpt2
