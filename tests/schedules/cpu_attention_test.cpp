// Shapes that reach each of the CPU's attention schedules and their edges.
#include <doctest/doctest.h>

#include <limits>

#include "ingot/ingot.hpp"
#include "tests/schedules/batch.hpp"
#include "tests/schedules/cpu_schedules.hpp"

namespace ingot::test {
namespace {

using enum DType;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr Tolerance close{256, 1};
constexpr Data floats{F32, Values::Plain, close};

/// The second tensor serves as the keys and, reversed, as the values.
Tensor attend(const Tensor& q, const Tensor& k, const AttentionOptions& options = {}) {
  return attention(q, k, flip(k, -2), options);
}

/// A sliding window with a bias that is read from memory, and values that are narrower than the keys.
Tensor by_hand(const Tensor& q, const Tensor& k) {
  const Tensor distance = reshape(arange(q.shape()[0]), {-1, 1}) + 40 - arange(k.shape()[0]);
  const Tensor bias = slice(k, 1, {0, q.shape()[0]});
  const Tensor scores =
      where((distance >= 0) & (distance < 30), matmul(q, transpose(k)) * 0.125 + transpose(bias), -infinity);
  return matmul(softmax(scores), slice(k, 1, {1, 4})) + 1;
}

Tensors trained(const Tensors& in) {
  const Tensors leaves{require_grad(in[0]), require_grad(in[1]), require_grad(in[2])};
  const Tensor result = attention(leaves[0], leaves[1], leaves[2], {.causal = true});
  const Gradients gradients = backward(result, {.seed = flip(in[0], -1)});
  return {result, gradients[leaves[0]], gradients[leaves[1]], gradients[leaves[2]]};
}

TEST_SUITE("kernels: schedules") {
  TEST_CASE("CPU attention, in tiles and with keys in place") {
    if (!runs_cpu_schedules()) return;
    Batch batch;
    for (const std::int64_t rows : {1, 3, 7, 70}) {
      batch.add(OF(attend(a, b, {.causal = true})), floats, {{2, rows, 19}, {2, 131, 19}});
    }
    for (const std::int64_t rows : {2, 64}) {
      batch.add(OF(attend(transpose(a), transpose(b))), floats, {{32, rows}, {32, 96}});
      batch.add(OF(by_hand(a, b)), floats, {{rows, 64}, {150, 64}});
      batch.add(OF(attend(a, b)), {BF16, Values::Plain, {4, 1}}, {{rows, 1}, {5, 1}});
      batch.add(OF(attend(a, b)), {F64, Values::Plain, close}, {{rows, 256}, {7, 256}});
    }
    batch.check();
  }

  TEST_CASE("CPU attention with masks and biases in memory") {
    if (!runs_cpu_schedules()) return;
    const auto masked = [](const Tensors& in) -> Tensors {
      const Tensor is_shown = contiguous(in[2] > -1), bias = contiguous(astype(in[2], F16));
      eval({is_shown, bias});
      return {attend(in[0], in[1], {.mask = is_shown}), attend(in[0], in[1], {.mask = bias})};
    };
    Batch batch;
    batch.add({"masked", masked}, floats, {{2, 37, 8}, {2, 61, 8}, {37, 61}});
    batch.add({"masked", masked}, floats, {{2, 32, 8}, {2, 64, 8}, {2, 32, 64}});
    batch.check();
  }

  TEST_CASE("a mask made of a triangle skips blocks, so that a NaN among the last values stays out of the first rows") {
    if (!runs_cpu_schedules()) return;
    constexpr std::int64_t length = 384;
    const Tensor q = stored({length, 4}), position = expand_dims(arange(length), 1);
    const Tensor values = where(position == length - 1, std::numeric_limits<double>::quiet_NaN(), q);
    eval(values);
    const auto hiding = [&](const Tensor& is_future) {
      const Tensor result = matmul(softmax(masked_fill(matmul(q, transpose(q)), is_future, -infinity)), values);
      eval(result);
      return slice(result, 0, {0, 64}).to_vector<float>();
    };
    const std::vector<float> expected = hiding(arange(length) > position);
    CHECK(hiding(tril(ones({length, length})) == 0) == expected);
    CHECK(hiding(!tril(ones({length, length}, {.dtype = Bool}))) == expected);
    CHECK(hiding(astype(triu(ones({length, length}), 1), Bool)) == expected);
  }

  TEST_CASE("CPU attention's gradients") {
    if (!runs_cpu_schedules()) return;
    Batch batch;
    batch.add({"trained", trained}, floats, {{2, 53, 16}, {2, 67, 16}, {2, 67, 16}});
    batch.add({"trained", trained}, {F64, Values::Plain, close}, {{2, 256}, {9, 256}, {9, 256}});
    batch.check();
  }

  TEST_CASE("CPU attention is one launch that allocates only its result") {
    if (!runs_cpu_schedules()) return;
    const Tensor k = stored({2, 100, 16});
    for (const std::int64_t rows : {1, 40}) {
      const Tensor q = stored({2, rows, 16});
      const Counter counter;
      eval(attend(q, k, {.causal = true}));
      CHECK(counter.launches() == 1);
      CHECK(counter.allocations() == 1);
    }
  }
}

}  // namespace
}  // namespace ingot::test
