// Small computations for the tests of tuning and saved state, each checked against the host.
#pragma once
#include "ingot/ingot.hpp"
#include "tests/support/sample.hpp"
#include "tests/support/values.hpp"

namespace ingot::test {

/// More than it takes a plan to prove hot.
inline constexpr int hot_runs = 10;

class Model {
 public:
  using Formula = Tensor (*)(const Tensor& x, const Tensor& weight);

  /// Its terms are whole numbers, so it is exact in any order.
  Model(Formula formula, std::int64_t depth, std::int64_t columns)
      : formula_(formula),
        x_(make_array(DType::F32, {2, depth}, Values::Whole, 1)),
        weight_(make_array(DType::F32, {depth, columns}, Values::Whole, 2)),
        expected_(download(formula(upload(x_, "host"), upload(weight_, "host")))) {}

  /// On the default device. Its inputs must stay as they were.
  void run(int times = 1) const {
    const Tensor x = upload(x_), weight = upload(weight_);
    for (int i = 0; i < times; ++i) check_none(difference(download(formula_(x, weight)), expected_), "the result");
    check_none(difference(download(weight), weight_), "the weight");
  }

 private:
  Formula formula_;
  Array x_, weight_, expected_;
};

/// One product with work before and after it, just large enough to be tuned.
inline Model tunable_layer() {
  return {[](const Tensor& x, const Tensor& weight) { return relu(matmul(x * 2, weight) + 3); }, 128, 256};
}

/// A few kernels that compile quickly, and that nothing tunes.
inline Model small_model() {
  return {[](const Tensor& x, const Tensor& weight) { return cumsum(x * sum(abs(weight), {1}), 1); }, 12, 9};
}

}  // namespace ingot::test
