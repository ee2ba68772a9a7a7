// A transformer's layers in loops over f64, which take a second where the host device would take minutes. Values have a
// row for each token.
#pragma once
#include "workloads.hpp"

namespace bench {

using Row = std::vector<double>;

/// The weight is [outputs, inputs], or has more axes that make up the inputs.
Values times(const Values& rows, const ingot::Tensor& weight);
void add_to(Values& rows, const Values& terms);
Values mapped(Values rows, double (*function)(double));

/// Each takes `NAME.weight`, and `NAME.bias` if there is one.
struct Layers {
  const ingot::NamedTensors& weights;

  Values dense(const std::string& name, const Values& rows) const;
  Values rms_norm(const std::string& name, Values rows) const;
  Values layer_norm(const std::string& name, Values rows) const;
  Row embedded(const std::string& name, std::int64_t index) const;

 private:
  Values biased(const std::string& name, Values rows) const;
};

/// The first positions of a cache [1, heads, context, head width], and then the new rows.
Values after_cached(const ingot::Tensor& cache, std::int64_t known, const Values& added);
/// One of three equal parts of each row.
Values third(const Values& rows, int part);

enum class Sight : bool { All, Causal };
/// Rows hold all heads, and neighbouring heads of the queries may share one of the keys. The last query is at the last
/// key.
Values attended(const Values& queries, const Values& keys, const Values& values, std::int64_t head_width, Sight sight);

}  // namespace bench
