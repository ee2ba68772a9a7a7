// What is planned and compiled once.
#include <doctest/doctest.h>

#include "ingot/ingot.hpp"
#include "tests/support/sample.hpp"
#include "tests/support/values.hpp"

namespace ingot::test {
namespace {

constexpr int length_count = 200;
constexpr int most_kernels = 10;

void check_row_lengths(Tensor (*formula)(const Tensor&), std::int64_t first, std::int64_t step) {
  const Counter counter;
  for (std::int64_t i = 0; i < length_count; ++i) {
    const Array x = make_array(DType::F32, {2, first + i * step});
    const Array expected = download(formula(upload(x, "host")));
    check_none(difference(download(formula(upload(x))), expected, {32}), "the result");
  }
  CHECK(counter.compiles() <= most_kernels);
  CHECK(counter.fallbacks() == 0);
}

/// Compiled or loaded, as a server may have a disk cache.
std::int64_t kernels_built() {
  const Stats stats = default_device().stats();
  return stats.compiles + stats.cache_loads;
}

TEST_SUITE("kernels: caches") {
  TEST_CASE("a long chain of stencils takes fewer launches than steps, and a few kernels") {
    constexpr int steps = 60;
    const auto smoothed = [](Tensor u) {
      for (int step = 0; step < steps; ++step) {
        const Tensor padded = pad(u, 1, 1);
        u = (slice(padded, 0, {0, -2}) + slice(padded, 0, {2}) + u) / 3;
      }
      return download(u);
    };
    const Array start = make_array(DType::F32, {200});
    const Array expected = smoothed(upload(start, "host"));
    const Counter counter;
    check_none(difference(smoothed(upload(start)), expected, exact), "the result");
    if (!device_is("host")) CHECK(counter.launches() < steps);
    CHECK(counter.compiles() <= most_kernels);
  }

  // Each has a formula of its own, so that no other test has compiled its kernels.
  TEST_CASE("200 short row lengths compile at most 10 kernels") {
    check_row_lengths([](const Tensor& x) { return softmax(-x); }, 1, 1);
  }

  TEST_CASE("200 row lengths up to 8,000 compile at most 10 kernels") {
    check_row_lengths([](const Tensor& x) { return rms_norm(abs(x)); }, 5, 40);
  }

  TEST_CASE("200 sizes of a pointwise kernel compile at most 10 kernels") {
    check_row_lengths([](const Tensor& x) { return floor(x) * slice(x, 0, {1, 2}); }, 1, 7);
  }

  TEST_CASE("a repeated graph is planned and compiled once") {
    const Tensor x = stored({9, 31});
    eval(softmax(x * x));
    const Counter counter;
    for (int i = 0; i < 5; ++i) eval(softmax(x * x));
    CHECK(counter.plans() == 0);
    CHECK(counter.compiles() == 0);
    CHECK(counter.replays() == 5);
    CHECK(counter.launches() == 5);
  }

  TEST_CASE("a large plan that proves hot is compiled once more, for its own sizes") {
    const auto formula = [](const Tensor& x) { return ceil(x) - round(x); };
    const Array array = make_array(DType::F64, {140'001});
    const Tensor x = upload(array);
    eval(formula(stored({5}, DType::F64)));
    eval(formula(x));
    const std::int64_t kernels = kernels_built();
    for (int i = 0; i < 20; ++i) eval(formula(x));
    CHECK(kernels_built() == kernels + 1);
    check_none(difference(download(formula(x)), download(formula(upload(array, "host")))), "the result");
  }

  TEST_CASE("a new graph is counted") {
    const Tensor x = stored({9, 31});
    const Counter counter;
    const std::int64_t kernels = kernels_built();
    eval(trunc(ceil(x) * x) - x);
    CHECK(counter.ops() == 4);
    CHECK(counter.plans() == 1);
    CHECK(kernels_built() == kernels + 1);
    CHECK(counter.replays() == 0);
  }

  TEST_CASE("a plan for one input twice does not serve two inputs") {
    const Tensor x = tensor({1.F, 2.F, 3.F});
    const Tensor y = tensor({4.F, 6.F, 8.F});
    CHECK((x * x - x).to_vector<float>() == std::vector<float>{0, 2, 6});
    CHECK((x * y - x).to_vector<float>() == std::vector<float>{3, 10, 21});
    CHECK((x * y - y).to_vector<float>() == std::vector<float>{0, 6, 16});
  }

  TEST_CASE("a plan that overwrote its input does not serve one that is held") {
    CHECK((tensor({1.F, 2.F, 3.F}) * 5).to_vector<float>() == std::vector<float>{5, 10, 15});
    const Tensor x = tensor({1.F, 2.F, 3.F});
    CHECK((x * 5).to_vector<float>() == std::vector<float>{5, 10, 15});
    CHECK(x.to_vector<float>() == std::vector<float>{1, 2, 3});
  }

  TEST_CASE("a plan that overwrote its input does not serve one whose buffer another tensor shares") {
    const std::vector<float> values{1, 2, 3, 4};
    for (const bool is_shared : {false, true}) {
      Tensor x = tensor(values, {4});
      const Tensor square = is_shared ? reshape(x, {2, 2}) : tensor(values, {2, 2});
      eval(square);
      x = x * 7;
      CHECK(x.to_vector<float>() == std::vector<float>{7, 14, 21, 28});
      CHECK(square.to_vector<float>() == values);
    }
  }

  TEST_CASE("a kernel that stores one of its values does not serve for storing another") {
    const Tensor x = tensor({1.F, 2.F});
    for (const std::size_t asked : {0, 1}) {
      Tensors steps{-x};
      while (steps.size() < 3) steps.push_back(steps.back() + x * x);
      eval({steps[asked], steps[2]});
      const std::vector<std::vector<float>> expected{{-1, -2}, {0, 2}, {1, 6}};
      for (const std::size_t i : {asked, std::size_t{2}}) CHECK(steps[i].to_vector<float>() == expected[i]);
    }
  }
}

}  // namespace
}  // namespace ingot::test
