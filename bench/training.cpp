#include "training.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace bench {
namespace {

using namespace ingot;

Tensors with_gradients(const Tensor& result, const Tensors& leaves, const Tensor& seed) {
  const Gradients gradients = backward(result, {.seed = seed});
  Tensors outputs{result};
  for (const Tensor& leaf : leaves) outputs.push_back(gradients[leaf]);
  return outputs;
}

Tensors layernorm_train(const Tensors& in) {
  const Tensor x = require_grad(in[0]), weight = require_grad(in[1]), bias = require_grad(in[2]);
  return with_gradients(layer_norm(x, weight, bias), {x, weight, bias}, in[3]);
}

Tensors cross_entropy_train(const Tensors& in) {
  const Tensor logits = require_grad(in[0]);
  return with_gradients(cross_entropy(astype(logits, DType::F32), in[1]), {logits}, astype(in[2], DType::F32));
}

Tensors embedding_train(const Tensors& in) {
  const Tensor table = require_grad(in[0]);
  return with_gradients(embedding(in[1], table), {table}, in[2]);
}

struct Matrix {
  explicit Matrix(const Tensor& tensor) : elements(tensor.to_vector<float>()), width(tensor.shape()[-1]) {}
  std::int64_t rows() const { return std::ssize(elements) / width; }
  std::span<const float> operator[](std::int64_t row) const { return std::span(elements).subspan(row * width, width); }

  std::vector<float> elements;
  std::int64_t width;
};

Values layernorm_formula(const Tensors& in, const Positions& sampled) {
  const Matrix x(in[0]), weight(in[1]), bias(in[2]), seed(in[3]);
  const auto width = static_cast<double>(x.width);
  Values out{{}, {}, std::vector<double>(x.width), std::vector<double>(x.width)};
  std::vector<double> unit(x.width);
  for (std::int64_t row = 0; row < x.rows(); ++row) {
    const double mean = std::accumulate(x[row].begin(), x[row].end(), 0.0) / width;
    std::ranges::transform(x[row], unit.begin(), [&](double value) { return value - mean; });
    const double scale = 1 / std::sqrt(std::inner_product(unit.begin(), unit.end(), unit.begin(), 0.0) / width + 1e-5);
    double shift = 0, tilt = 0;
    for (std::int64_t i = 0; i < x.width; ++i) {
      const double g = seed[row][i];
      unit[i] *= scale;
      out[2][i] += g * unit[i];
      out[3][i] += g;
      shift += g * weight[0][i] / width;
      tilt += g * weight[0][i] * unit[i] / width;
    }
    if (!std::ranges::binary_search(sampled, row)) continue;
    for (std::int64_t i = 0; i < x.width; ++i) {
      out[0].push_back(unit[i] * weight[0][i] + bias[0][i]);
      out[1].push_back(scale * (double{seed[row][i]} * weight[0][i] - shift - unit[i] * tilt));
    }
  }
  return out;
}

// Normal numbers are too small to overflow, so this subtracts no peak.
Values cross_entropy_formula(const Tensors& in, const Positions& sampled) {
  const Matrix logits(in[0]);
  const auto targets = in[1].to_vector<std::int64_t>();
  const auto rows = static_cast<double>(logits.rows()), seed = in[2].item<double>();
  Values out{{0}, {}};
  for (std::int64_t row = 0; row < logits.rows(); ++row) {
    double total = 0;
    for (const float logit : logits[row]) total += std::exp(logit);
    out[0][0] += (std::log(total) - logits[row][targets[row]]) / rows;
    if (!std::ranges::binary_search(sampled, row)) continue;
    for (std::int64_t i = 0; i < logits.width; ++i) {
      out[1].push_back((std::exp(logits[row][i]) / total - (i == targets[row] ? 1 : 0)) * seed / rows);
    }
  }
  return out;
}

Values embedding_formula(const Tensors& in, const Positions& sampled) {
  const Matrix table(in[0]), seed(in[2]);
  Values out{{}, std::vector<double>(sampled.size() * table.width)};
  for (std::int64_t token = 0; const std::int64_t row : in[1].to_vector<std::int64_t>()) {
    out[0].insert(out[0].end(), table[row].begin(), table[row].end());
    if (const auto at = std::ranges::find(sampled, row); at != sampled.end()) {
      const auto sums = out[1].begin() + (at - sampled.begin()) * table.width;
      std::transform(sums, sums + table.width, seed[token].begin(), sums, std::plus());
    }
    ++token;
  }
  return out;
}

}  // namespace

std::vector<Workload> training_workloads(Scale scale) {
  const DType dtype = scale.activations;
  const std::int64_t rows = scale.size(32768, 4096), samples = scale.size(8192, 512), tokens = 16384,
                     vocabulary = 50257;
  const auto words = [&](std::int64_t count) { return Input{.shape = count, .indices_below = vocabulary}; };
  return {
      {.name = "layernorm_train",
       .dtype = dtype,
       .inputs = {{{rows, 4096}}, {4096}, {4096}, {{rows, 4096}}},
       .run = layernorm_train,
       .formula = layernorm_formula},
      {.name = "cross_entropy_train",
       .dtype = dtype,
       .inputs = {{{samples, vocabulary}}, words(samples), {Shape{}}},
       .run = cross_entropy_train,
       .formula = cross_entropy_formula},
      {.name = "embedding_train",
       .dtype = dtype,
       .inputs = {{{vocabulary, 768}}, words(tokens), {{tokens, 768}}},
       .run = embedding_train,
       .formula = embedding_formula},
  };
}

}  // namespace bench
