// What takes one launch, through the library's functions and written by hand.
#include <doctest/doctest.h>

#include <numbers>

#include "ingot/ingot.hpp"
#include "tests/support/launches.hpp"
#include "tests/support/values.hpp"

namespace ingot::test {
namespace {

using enum DType;

Tensors bias_gelu_by_hand(const Tensors& in) {
  const Tensor h = in[0] + in[1];
  const Tensor scaled = h / std::numbers::sqrt2;
  const Tensor error_function = erf(scaled);
  const Tensor gate = error_function + 1;
  const Tensor half = h * 0.5;
  const Tensor y = half * gate;
  return evaluated({y});
}

Tensors rope(const Tensors& in) {
  const Tensors halves = split(in[0], 2, -1);
  const Tensor negated = -halves[1];
  const Tensor rotated = concat({negated, halves[0]}, -1);
  const Tensor with_cos = in[0] * in[1];
  const Tensor with_sin = rotated * in[2];
  const Tensor y = with_cos + with_sin;
  return evaluated({y});
}

Tensors interleaved_rope(const Tensors& in) {
  const Tensor even = slice(in[0], -1, {0, {}, 2});
  const Tensor odd = slice(in[0], -1, {1, {}, 2});
  const Tensor first = even * in[1] - odd * in[2];
  const Tensor second = even * in[2] + odd * in[1];
  const Tensor pairs = stack({first, second}, -1);
  const Tensor y = reshape(pairs, in[0].shape());
  return evaluated({y});
}

Tensors adamw(const Tensors& in) {
  const Tensor& gradient = in[1];
  const Tensor old_mean = 0.9 * in[2];
  const Tensor mean = old_mean + 0.1 * gradient;
  const Tensor squared = gradient * gradient;
  const Tensor old_variance = 0.999 * abs(in[3]);
  const Tensor variance = old_variance + 0.001 * squared;
  const Tensor deviation = sqrt(variance);
  const Tensor step = mean / (deviation + 1e-8);
  const Tensor decayed = in[0] * 0.9999;
  const Tensor weight = decayed - 1e-3 * step;
  return evaluated({weight, mean, variance});
}

Tensors softmax_by_hand(const Tensor& x, int axis) {
  const Tensor peak = max(x, {axis}, keepdims);
  const Tensor shifted = x - peak;
  const Tensor weights = exp(shifted);
  const Tensor total = sum(weights, {axis}, keepdims);
  const Tensor y = weights / total;
  return evaluated({y});
}

Tensors add_rms_norm(const Tensors& in) {
  const Tensor h = in[0] + in[1];
  return evaluated({h, rms_norm(h, in[2])});
}

Tensors add_rms_norm_by_hand(const Tensors& in) {
  const Tensor h = in[0] + in[1];
  const Tensor squared = h * h;
  const Tensor mean_square = mean(squared, {-1}, keepdims);
  const Tensor guarded = mean_square + 1e-6;
  const Tensor scale = rsqrt(guarded);
  const Tensor normalized = h * scale;
  const Tensor y = normalized * in[2];
  return evaluated({h, y});
}

Tensors group_norm_silu_by_hand(const Tensors& in) {
  const Shape& shape = in[0].shape();
  const Tensor grouped = reshape(in[0], {shape[0], 4, -1});
  const Tensor centre = mean(grouped, {-1}, keepdims);
  const Tensor centred = grouped - centre;
  const Tensor squared = centred * centred;
  const Tensor variance = mean(squared, {-1}, keepdims);
  const Tensor scale = rsqrt(variance + 1e-5);
  const Tensor normalized = centred * scale;
  const Tensor ungrouped = reshape(normalized, shape);
  const Tensor weight = reshape(in[1], {-1, 1, 1});
  const Tensor bias = reshape(in[2], {-1, 1, 1});
  const Tensor h = ungrouped * weight + bias;
  const Tensor decay = exp(-h);
  const Tensor y = h / (1 + decay);
  return evaluated({y});
}

Tensors cosine_similarities(const Tensors& in) {
  const Tensor& table = in[0];
  const Tensor query = slice(table, 0, {3, 4});
  const Tensor products = sum(table * query, {-1});
  const Tensor lengths = sqrt(sum(table * table, {-1}));
  return evaluated({products / lengths});
}

Tensors long_chain(const Tensors& in) {
  Tensor x = in[0];
  for (int i = 0; i < 50; ++i) x = tanh(x * 0.5 + 0.5) - in[1];
  return evaluated({x});
}

TEST_SUITE("kernels: launches") {
  TEST_CASE("the nearest of some points takes one launch, and stores no distances") {
    const auto nearest = [](const Tensors& in) { return evaluated({argmin(sum(square(in[0] - in[1]), {2}), 1)}); };
    check_launches(1, nearest, {{50, 1, 3}, {1, 40, 3}});
  }

  TEST_CASE("a depthwise convolution and its activation take one launch, in either layout") {
    static const auto layer = [](const Tensor& x, const Tensor& weight) {
      return relu(conv(x, weight, {.padding = 1, .groups = 6}));
    };
    const auto first = [](const Tensors& in) { return evaluated({layer(in[0], in[1] * 2)}); };
    check_launches(1, first, {{2, 6, 8, 8}, {6, 1, 3, 3}});
    const auto last = [](const Tensors& in) {
      return evaluated({moveaxis(layer(moveaxis(in[0], -1, 1), in[1] * 2), 1, -1)});
    };
    check_launches(1, last, {{2, 8, 8, 6}, {6, 1, 3, 3}});
  }

  TEST_CASE("bias and GELU take one launch") {
    const std::vector<Shape> shapes{{24, 256}, {256}};
    for (const DType dtype : {F32, BF16}) {
      check_launches(1, [](const Tensors& in) { return evaluated({gelu(in[0] + in[1])}); }, shapes, dtype);
      check_launches(1, bias_gelu_by_hand, shapes, dtype);
    }
  }

  TEST_CASE("RoPE takes one launch") {
    for (const DType dtype : {F32, BF16}) check_launches(1, rope, {{2, 9, 4, 64}, {9, 1, 64}, {9, 1, 64}}, dtype);
    check_launches(1, interleaved_rope, {{2, 9, 4, 64}, {9, 1, 32}, {9, 1, 32}});
  }

  TEST_CASE("an AdamW update takes one launch") { check_launches(1, adamw, std::vector<Shape>(4, {33, 100})); }

  TEST_CASE("softmax over any axis takes one launch") {
    const Shape shape{6, 50, 40};
    for (const int axis : {0, 1, 2}) {
      CAPTURE(axis);
      check_launches(1, [=](const Tensors& in) { return evaluated({softmax(in[0], axis)}); }, {shape}, BF16);
      check_launches(1, [=](const Tensors& in) { return softmax_by_hand(in[0], axis); }, {shape});
    }
  }

  TEST_CASE("softmax over a long axis takes one launch") {
    check_launches(1, [](const Tensors& in) { return softmax_by_hand(in[0], 1); }, {{2, 50257}});
    check_launches(1, [](const Tensors& in) { return softmax_by_hand(in[0], 0); }, {{4097, 12}});
    check_launches(1, [](const Tensors& in) { return evaluated({softmax(in[0])}); }, {{131072}}, BF16);
  }

  TEST_CASE("add and RMS norm take one launch with both outputs") {
    const std::vector<Shape> shapes{{3, 5, 512}, {3, 5, 512}, {512}};
    check_launches(1, add_rms_norm, shapes, BF16);
    check_launches(1, add_rms_norm_by_hand, shapes);
  }

  TEST_CASE("group norm and SiLU take one launch") {
    const std::vector<Shape> shapes{{2, 12, 8, 10}, {12}, {12}};
    check_launches(
        1, [](const Tensors& in) { return evaluated({silu(group_norm(in[0], 4, in[1], in[2]))}); }, shapes, BF16);
    check_launches(1, group_norm_silu_by_hand, shapes);
  }

  TEST_CASE("sibling reductions share a launch") { check_launches(1, cosine_similarities, {{50, 96}}); }

  TEST_CASE("a long chain takes one launch") { check_launches(1, long_chain, {{1024}, {1024}}); }

  TEST_CASE("views and gathers cost no launch") {
    const auto formula = [](const Tensors& in) {
      const Tensor rows = take(in[0], arange(40) * 7 % 24);
      return evaluated({flip(transpose(rows), {0}) + pad(in[1], {2}, {3})});
    };
    check_launches(1, formula, {{24, 36}, {35}});
  }

  TEST_CASE("small independent results share a launch") {
    check_launches(1, [](const Tensors& in) { return evaluated({in[0] + 1, in[1] * 2, -in[2]}); },
                   {{100}, {7, 9}, {3}});
  }

  TEST_CASE("with fusion off each primitive is a launch") {
    const Tensor x = stored({100});
    const ModeScope scope(Mode::Unfused);
    const Counter counter;
    eval(abs(x * x - x));
    CHECK(counter.launches() == 3);
  }
}

}  // namespace
}  // namespace ingot::test
