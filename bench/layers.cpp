#include "layers.hpp"

#include <cmath>
#include <future>
#include <numeric>

#include "reference.hpp"

namespace bench {
namespace {

using namespace ingot;

constexpr double norm_eps = 1e-5;
// The threads that share a product.
constexpr std::int64_t multiplications_per_task = 1 << 22, most_tasks = 16;

// The device converts faster than the host.
std::vector<float> elements(const Tensor& x) { return astype(detach(x), DType::F32).to_vector<float>(); }

}  // namespace

Values times(const Values& rows, const Tensor& weight) {
  const std::vector<float> matrix = elements(weight);
  const std::int64_t outputs = weight.shape()[0], width = weight.size() / outputs;
  const std::int64_t tasks = std::min(1 + std::ssize(rows) * weight.size() / multiplications_per_task, most_tasks);
  Values products(rows.size(), Row(outputs));
  std::vector<std::future<void>> running;
  running.reserve(tasks);
  for (std::int64_t task = 0; task < tasks; ++task) {
    running.push_back(std::async(std::launch::async, [&, task] {
      for (std::int64_t output = outputs * task / tasks; output < outputs * (task + 1) / tasks; ++output) {
        const Row line(&matrix[output * width], &matrix[output * width] + width);
        for (std::size_t i = 0; i < rows.size(); ++i) products[i][output] = dot(rows[i], line);
      }
    }));
  }
  for (std::future<void>& task : running) task.get();
  return products;
}

void add_to(Values& rows, const Values& terms) {
  for (std::size_t i = 0; i < rows.size(); ++i) add_multiple(rows[i], 1, terms[i]);
}

Values mapped(Values rows, double (*function)(double)) {
  for (Row& row : rows) {
    for (double& x : row) x = function(x);
  }
  return rows;
}

Values Layers::biased(const std::string& name, Values rows) const {
  if (const auto bias = weights.find(name + ".bias"); bias != weights.end())
    add_to(rows, Values(rows.size(), bias->second.to_vector<double>()));
  return rows;
}

Values Layers::dense(const std::string& name, const Values& rows) const {
  return biased(name, times(rows, weights.at(name + ".weight")));
}

Values Layers::rms_norm(const std::string& name, Values rows) const {
  const std::vector<float> gain = elements(weights.at(name + ".weight"));
  for (Row& row : rows) {
    const double root = std::sqrt(dot(row, row) / static_cast<double>(row.size()) + norm_eps);
    for (std::size_t i = 0; i < row.size(); ++i) row[i] *= gain[i] / root;
  }
  return biased(name, std::move(rows));
}

Values Layers::layer_norm(const std::string& name, Values rows) const {
  for (Row& row : rows) {
    const double mean = std::reduce(row.begin(), row.end()) / static_cast<double>(row.size());
    for (double& x : row) x -= mean;
  }
  return rms_norm(name, std::move(rows));
}

Row Layers::embedded(const std::string& name, std::int64_t index) const {
  return take(detach(weights.at(name + ".weight")), index).to_vector<double>();
}

Values after_cached(const Tensor& cache, std::int64_t known, const Values& added) {
  const Row all = transpose(slice(cache, 2, {0, known}), 1, 2).to_vector<double>();
  const std::int64_t width = std::ssize(all) / known;
  Values rows;
  for (auto row = all.begin(); row != all.end(); row += width) rows.emplace_back(row, row + width);
  rows.insert(rows.end(), added.begin(), added.end());
  return rows;
}

Values third(const Values& rows, int part) {
  const std::int64_t width = std::ssize(rows.front()) / 3;
  Values parts;
  for (const Row& row : rows) parts.emplace_back(row.begin() + part * width, row.begin() + (part + 1) * width);
  return parts;
}

Values attended(const Values& queries, const Values& keys, const Values& values, std::int64_t head_width, Sight sight) {
  const std::int64_t width = std::ssize(queries.front()), sharing = width / std::ssize(keys.front());
  const auto head = [&](auto& row, std::int64_t i) { return std::span(row).subspan(i * head_width, head_width); };
  Values results;
  for (const Row& query : queries) {
    Row& result = results.emplace_back(width);
    const std::size_t seen = keys.size() - (sight == Sight::Causal ? queries.size() - results.size() : 0);
    for (std::int64_t i = 0; i < width / head_width; ++i) {
      Row powers;
      for (const Row& key : std::span(keys).first(seen))
        powers.push_back(std::exp(dot(head(query, i), head(key, i / sharing)) / std::sqrt(head_width)));
      const double total = std::reduce(powers.begin(), powers.end());
      for (std::size_t key = 0; key < seen; ++key)
        add_multiple(head(result, i), powers[key] / total, head(values[key], i / sharing));
    }
  }
  return results;
}

}  // namespace bench
