#include "gpt2_formula.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

#include "reference.hpp"

namespace bench {
namespace {

using namespace ingot;
using gpt2::head_width;
using Row = std::vector<double>;

// The device converts faster than the host.
std::vector<float> elements(const Tensor& x) { return astype(detach(x), DType::F32).to_vector<float>(); }

Values times(const Values& rows, const Tensor& weight) {
  const std::vector<float> matrix = elements(weight);
  const std::size_t width = rows.front().size();
  Values products(rows.size());
  for (std::size_t start = 0; start < matrix.size(); start += width) {
    const Row line(&matrix[start], &matrix[start] + width);
    for (std::size_t i = 0; i < rows.size(); ++i) products[i].push_back(dot(rows[i], line));
  }
  return products;
}

struct Layers {
  const NamedTensors& weights;

  Values dense(const std::string& name, const Values& rows) const {
    Values results = times(rows, weights.at(name + ".weight"));
    const Row bias = weights.at(name + ".bias").to_vector<double>();
    for (Row& row : results) add_multiple(row, 1, bias);
    return results;
  }

  Values norm(const std::string& name, Values rows) const {
    const std::vector<float> gain = elements(weights.at(name + ".weight")), bias = elements(weights.at(name + ".bias"));
    for (Row& row : rows) {
      const auto width = static_cast<double>(row.size());
      const double mean = std::reduce(row.begin(), row.end()) / width;
      const double deviation = std::sqrt(dot(row, row) / width - mean * mean + 1e-5);
      for (std::size_t i = 0; i < row.size(); ++i) row[i] = (row[i] - mean) / deviation * gain[i] + bias[i];
    }
    return rows;
  }

  Row embedded(const char* name, std::int64_t index) const {
    return take(detach(weights.at(name)), index).to_vector<double>();
  }
};

Values with_gelu(Values rows) {
  const double steepness = std::sqrt(2 / std::numbers::pi);
  for (Row& row : rows) {
    for (double& x : row) x *= (1 + std::tanh(steepness * (x + 0.044715 * x * x * x))) / 2;
  }
  return rows;
}

/// A row of all heads for each position.
Values cached(const std::vector<Tensor>& layers, std::size_t layer, std::int64_t known) {
  if (known == 0) return {};
  const Row all = transpose(slice(layers[layer], 2, {0, known}), 1, 2).to_vector<double>();
  const std::int64_t width = std::ssize(all) / known;
  Values rows;
  for (auto row = all.begin(); row != all.end(); row += width) rows.emplace_back(row, row + width);
  return rows;
}

Values attended(const Values& projections, Values keys, Values values) {
  Values results;
  for (const Row& qkv : projections) {
    const std::int64_t width = std::ssize(qkv) / 3;
    keys.emplace_back(qkv.begin() + width, qkv.end() - width);
    values.emplace_back(qkv.end() - width, qkv.end());
    Row& result = results.emplace_back(width);
    for (std::int64_t start = 0; start < width; start += head_width) {
      const auto head = [&](auto& row) { return std::span(row).subspan(start, head_width); };
      Row powers;
      for (const Row& key : keys) powers.push_back(std::exp(dot(head(qkv), head(key)) / std::sqrt(head_width)));
      const double total = std::reduce(powers.begin(), powers.end());
      for (std::size_t i = 0; i < powers.size(); ++i) add_multiple(head(result), powers[i] / total, head(values[i]));
    }
  }
  return results;
}

void add_to(Values& rows, const Values& terms) {
  for (std::size_t i = 0; i < rows.size(); ++i) add_multiple(rows[i], 1, terms[i]);
}

}  // namespace

Values gpt2_formula(const NamedTensors& weights, const std::vector<std::int64_t>& tokens, const gpt2::Cache& cache,
                    std::int64_t known) {
  const GradScope off(GradMode::Off);
  const Layers layers{weights};
  Values x;
  for (std::int64_t position = known; const std::int64_t token : tokens) {
    add_multiple(x.emplace_back(layers.embedded("wte.weight", token)), 1, layers.embedded("wpe.weight", position++));
  }
  for (std::size_t i = 0; weights.contains("h." + std::to_string(i) + ".ln_1.weight"); ++i) {
    const std::string h = "h." + std::to_string(i) + ".";
    const Values projections = layers.dense(h + "attn.c_attn", layers.norm(h + "ln_1", x));
    const Values seen = attended(projections, cached(cache.keys, i, known), cached(cache.values, i, known));
    add_to(x, layers.dense(h + "attn.c_proj", seen));
    add_to(x, layers.dense(h + "mlp.c_proj", with_gelu(layers.dense(h + "mlp.c_fc", layers.norm(h + "ln_2", x)))));
  }
  return times(layers.norm("ln_f", x), weights.at("wte.weight"));
}

}  // namespace bench
