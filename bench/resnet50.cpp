#include "resnet50.hpp"

#include <array>
#include <cmath>

namespace bench {
namespace {

using namespace ingot;

constexpr std::int64_t image_size = 224, colours = 3, stem_width = 64, expansion = 4, classes = 1000;
constexpr std::array blocks_of_stage{3, 4, 6, 3};

/// A convolution with its batch norm.
struct Layer {
  std::int64_t inputs, outputs, window, stride = 1;
};

/// Three layers, after a fourth on the shortcut if the block changes the shape.
struct Block {
  std::optional<Layer> shortcut;
  std::array<Layer, 3> layers;
};

constexpr Layer stem{colours, stem_width, 7, 2};

std::vector<Block> blocks() {
  std::vector<Block> all;
  std::int64_t channels = stem_width;
  for (std::int64_t width = stem_width; const int count : blocks_of_stage) {
    const std::int64_t outputs = expansion * width;
    for (int i = 0; i < count; ++i) {
      const std::int64_t stride = i == 0 && width != stem_width ? 2 : 1;
      all.push_back({.shortcut = i == 0 ? std::optional(Layer{channels, outputs, 1, stride}) : std::nullopt,
                     .layers = {{{channels, width, 1}, {width, width, 3, stride}, {width, outputs, 1}}}});
      channels = outputs;
    }
    width *= 2;
  }
  return all;
}

Tensors resnet50(const std::vector<Block>& network, const Tensors& in) {
  const Tensor* next = &in[1];
  const auto apply = [&](const Layer& layer, const Tensor& x) {
    const Tensor* own = std::exchange(next, next + 5);
    const Tensor y = conv(x, own[0], {.stride = layer.stride, .padding = layer.window / 2});
    return batch_norm(y, own[1], own[2], own[3], own[4]);
  };
  Tensor x = max_pool(relu(apply(stem, permute(in[0], {0, 3, 1, 2}))), 3, {.stride = 2, .padding = 1});
  for (const auto& [shortcut, layers] : network) {
    const Tensor residual = shortcut ? apply(*shortcut, x) : x;
    x = relu(apply(layers[2], relu(apply(layers[1], relu(apply(layers[0], x))))) + residual);
  }
  return {linear(mean(x, {2, 3}), next[0], next[1])};
}

Input parameter(const Shape& shape, double mean, double deviation) {
  return {.shape = shape, .sample_axis = whole, .mean = mean, .deviation = deviation};
}

/// Adds the weight, then the batch norm's mean, variance, weight and bias. Returns the size of the layer's result.
std::int64_t add_layer(Workload& workload, const Layer& layer, std::int64_t size) {
  const auto depth = static_cast<double>(layer.inputs * layer.window * layer.window);
  workload.inputs.push_back(
      parameter({layer.outputs, layer.inputs, layer.window, layer.window}, 0, 1 / std::sqrt(depth)));
  for (const double mean : {0, 1, 1, 0}) workload.inputs.push_back(parameter(layer.outputs, mean, 0.1));
  size /= layer.stride;
  workload.flops += 2 * depth * static_cast<double>(workload.inputs[0].shape[0] * size * size * layer.outputs);
  return size;
}

}  // namespace

Workload resnet50_workload(Scale scale) {
  const std::int64_t batch = scale.size(64, 8);
  const std::vector<Block> network = blocks();
  Workload workload{.name = "resnet50",
                    .dtype = scale.activations,
                    .inputs = {{{batch, image_size, image_size, colours}}},
                    .run = [network](const Tensors& in) { return resnet50(network, in); },
                    .fewest_samples = 1};
  std::int64_t size = add_layer(workload, stem, image_size) / 2;
  for (const auto& [shortcut, layers] : network) {
    if (shortcut) add_layer(workload, *shortcut, size);
    for (const Layer& layer : layers) size = add_layer(workload, layer, size);
  }
  const std::int64_t features = network.back().layers.back().outputs;
  workload.inputs.push_back(parameter({classes, features}, 0, 1 / std::sqrt(static_cast<double>(features))));
  workload.inputs.push_back(parameter(classes, 0, 0.1));
  workload.flops += 2 * static_cast<double>(batch * classes * features);
  return workload;
}

}  // namespace bench
