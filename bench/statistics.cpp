#include "statistics.hpp"

#include <algorithm>
#include <cmath>

namespace bench {
namespace {

using namespace ingot;

constexpr int bins = 256;
constexpr float bins_per_unit = 32;

Tensors variance(const Tensors& in) { return {var(in[0], {0})}; }
Tensors long_softmax(const Tensors& in) { return {softmax(in[0])}; }

/// Volume rendering: each sample along a ray gives light, of which those before it let a part through.
Tensors rays(const Tensors& in) {
  const Tensor depth = abs(in[0]) * 0.05;
  return {sum((1 - exp(-depth)) * exp(depth - cumsum(depth, 1)) * in[1], {1})};
}

Tensors histogram(const Tensors& in) {
  const Tensor bin = astype(minimum(abs(in[0]) * bins_per_unit, bins - 1), DType::I64);
  return {index_add(zeros({bins}, {.dtype = DType::I64, .device = bin.device()}), bin, 1)};
}

Values histogram_formula(const Tensors& in, const Positions& /*sampled*/) {
  std::vector<double> counts(bins);
  for (const float x : in[0].to_vector<float>())
    ++counts[static_cast<std::size_t>(std::min<float>(std::abs(x) * bins_per_unit, bins - 1))];
  return {counts};
}

}  // namespace

std::vector<Workload> statistics_workloads(Scale scale) {
  const DType f32 = DType::F32;
  const Input samples{{scale.size(1 << 18, 1 << 17), 128}};
  return {
      {"stats_variance", f32, {{{scale.size(16384, 8192), 4096}, 1}}, variance},
      {"stats_softmax", f32, {{{scale.size(64, 32), 1 << 20}}}, long_softmax},
      {"stats_rays", f32, {samples, samples}, rays},
      {.name = "stats_histogram",
       .dtype = f32,
       .inputs = {{{1 << 24}, whole}},
       .run = histogram,
       .output_sample_axis = whole,
       .formula = histogram_formula},
  };
}

}  // namespace bench
