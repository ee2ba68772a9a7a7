// Composites that a stream records again from memory.
#include <doctest/doctest.h>

#include <cmath>

#include "ingot/ingot.hpp"
#include "tests/support/device.hpp"

namespace ingot::test {
namespace {

float first(const Tensor& x) { return x.to_vector<float>().front(); }

TEST_SUITE("runtime: formulas") {
  TEST_CASE("a composite that is used again follows its inputs, their types and its numbers") {
    for (const float x : {1.0F, 2.0F}) {
      for (const double eps : {0.0, 3.0}) {
        for (const DType dtype : {DType::F32, DType::F16}) {
          const Tensor row = tensor({x, -x}, {dtype}), gain = tensor({2.0F, 2.0F}, {dtype});
          const auto unit = doctest::Approx(x / std::sqrt(x * x + eps)).epsilon(2e-3);
          CHECK(layer_norm(row, {}, {}, eps).dtype() == dtype);
          CHECK(first(layer_norm(row, gain, {}, eps)) / 2 == unit);
          CHECK(first(layer_norm(row, {}, gain, eps)) - 2 == unit);
        }
      }
    }
  }

  TEST_CASE("it may first meet one tensor twice, or a recipe") {
    const Tensor a = contiguous(full({1, 1}, 2.0)), b = contiguous(full({1, 1}, 5.0));
    CHECK(first(linear(a, a)) == 4);
    const Tensor recipe = a + 1;
    eval(recipe * 2);
    CHECK(first(linear(recipe, b)) == 15);
    CHECK(first(linear(a, b)) == 10);
    CHECK(first(linear(b, b + 1)) == 30);
    CHECK(first(linear(b, b)) == 25);
  }

  TEST_CASE("it gives the plan of its first use, and a gradient when one is wanted") {
    const Tensor x = tensor({0.0F, 1.0F, 2.0F, 3.0F, 4.0F});
    eval(silu(x));
    const Counter counter;
    eval(silu(x));
    CHECK(counter.plans() == 0);
    const Tensor leaf = require_grad(x);
    CHECK(first(backward(sum(silu(leaf)))[leaf]) == doctest::Approx(0.5));
  }

  TEST_CASE("its result can be read after a flush that fused it away") {
    for (const float x : {0.0F, 1.0F, 2.0F}) {
      const Tensor input = tensor({x, x}), gate = sigmoid(input);
      eval(gate * 2);
      const Counter counter;
      CHECK(first(gate) == doctest::Approx(1 / (1 + std::exp(-x))));
      if (x > 0) CHECK(counter.plans() == 0);
    }
  }

  TEST_CASE("its result can be read from inner steps that a flush stored") {
    for (const float x : {1.0F, 2.0F, 3.0F}) {
      const Tensor rows = contiguous(broadcast_to(tensor({x, -x}), {300, 2}));
      const Tensor normed = rms_norm(rows, {}, 3.0);
      const auto unit = doctest::Approx(x / std::sqrt(x * x + 3)).epsilon(1e-4);
      CHECK(first(sum(normed, {0})) / 300 == unit);
      CHECK(first(normed) == unit);
    }
  }

  TEST_CASE("uses that differ only in their inputs have different plans") {
    const Tensor a = tensor({1.0F, 2.0F}), b = tensor({1.0F, 0.0F});
    for (int round = 0; round < 2; ++round) {
      const Tensor ending_in_a = silu(a) - silu(b) + silu(a);
      CHECK(ending_in_a.to_vector<float>()[1] == doctest::Approx(4 / (1 + std::exp(-2.0))));
      const Tensor ending_in_b = silu(a) - silu(b) + silu(b);
      CHECK(ending_in_b.to_vector<float>()[1] == doctest::Approx(2 / (1 + std::exp(-2.0))));
    }
  }

  TEST_CASE("it may meet empty inputs") {
    for (const float x : {1.0F, 2.0F}) {
      const Tensor result = linear(zeros({1, 0}), zeros({1, 0}), tensor({x}));
      CHECK(first(result) == x);
    }
  }

  TEST_CASE("it outlasts more formulas than a stream remembers") {
    const Tensor row = tensor({2.0F, -2.0F});
    eval(silu(row));
    const Tensor early = silu(row);
    for (int eps = 1; eps <= 600; ++eps) rms_norm(row, {}, eps);
    CHECK(first(early) == doctest::Approx(2 / (1 + std::exp(-2.0))));
    CHECK(first(rms_norm(row, {}, 12.0)) == doctest::Approx(0.5));
  }

  TEST_CASE("it cites the line of each use") {
    const Tensor x = tensor({0.0F, 1.0F, 2.0F});
    eval(sigmoid(x));
    const std::string place = "formulas_test.cpp:" + std::to_string(__LINE__ + 1);
    CHECK(explain({sigmoid(x)}).find(place) != std::string::npos);
  }
}

}  // namespace
}  // namespace ingot::test
