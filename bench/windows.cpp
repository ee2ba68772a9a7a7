#include "windows.hpp"

#include <algorithm>
#include <cmath>

namespace bench {
namespace {

using namespace ingot;

Tensor per_channel(const Tensor& x, const Tensor& weight) {
  return conv(x, weight, {.padding = weight.shape()[-1] / 2, .groups = static_cast<int>(weight.shape()[0])});
}

Tensors depthwise(const Tensors& in) { return {relu6(per_channel(in[0], in[1]))}; }
Tensors depthwise_last(const Tensors& in) { return {moveaxis(per_channel(moveaxis(in[0], -1, 1), in[1]), 1, -1)}; }
Tensors pooled(const Tensors& in) { return {max_pool(in[0], 3, {.stride = 2, .padding = 1})}; }
Tensors halved(const Tensors& in) { return {max_pool(in[0], 2)}; }
Tensors distances(const Tensors& in) { return {sum(abs(in[0] - in[1]), {2})}; }
Tensors nearest(const Tensors& in) { return {min(sum(square(in[0] - in[1]), {2}), {1})}; }

Values nearest_formula(const Tensors& in, const Positions& /*sampled*/) {
  const auto from = in[0].to_vector<double>(), to = in[1].to_vector<double>();
  std::vector<double> least(from.size() / 3, HUGE_VAL);
  for (std::size_t i = 0; i < from.size(); i += 3) {
    for (std::size_t j = 0; j < to.size(); j += 3) {
      const double x = from[i] - to[j], y = from[i + 1] - to[j + 1], z = from[i + 2] - to[j + 2];
      least[i / 3] = std::min(least[i / 3], x * x + y * y + z * z);
    }
  }
  return {least};
}

}  // namespace

std::vector<Workload> window_workloads(Scale scale) {
  const DType act = scale.activations;
  const std::int64_t images = scale.size(64, 8);
  const Input picture{{images, 64, 112, 112}};
  return {
      {"window_depthwise", act, {{{images, 144, 56, 56}}, {{144, 1, 3, 3}, whole}}, depthwise},
      {"window_depthwise_last", act, {{{images, 56, 56, 96}}, {{96, 1, 7, 7}, whole}}, depthwise_last},
      {"window_large", act, {{{scale.size(16, 1), 512, 56, 56}, 1}, {{512, 1, 13, 13}}}, depthwise, 1},
      {"window_max_pool", act, {picture}, pooled},
      {"window_halve", act, {picture}, halved},
      {"pair_distances",
       DType::F32,
       {{{scale.size(4096, 512), 1, 64}}, {.shape = {1, 2048, 64}, .sample_axis = whole, .column_axis = 1}},
       distances},
      {.name = "pair_nearest",
       .dtype = DType::F32,
       .inputs = {{{scale.size(16384, 2048), 1, 3}}, {{1, 8192, 3}}},
       .run = nearest,
       .formula = nearest_formula},
  };
}

}  // namespace bench
