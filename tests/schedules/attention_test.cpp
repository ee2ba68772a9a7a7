// Shapes that reach each GPU attention schedule, its variants and its edges. The CPU's schedules have
// cpu_attention_test.cpp.
#include <doctest/doctest.h>

#include <limits>

#include "ingot/ingot.hpp"
#include "tests/codegen/kernels.hpp"
#include "tests/schedules/batch.hpp"
#include "tests/schedules/variants.hpp"
#include "tests/support/capabilities.hpp"

namespace ingot::test {
namespace {

using enum DType;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr Data floats{F32, Values::Plain, {256, 1}}, doubles{F64, Values::Plain, {256, 1}};
// The host rounds the scores and the weights, and kernels do not.
constexpr Data halves{F16, Values::Plain, {8, 4}}, brains{BF16, Values::Plain, {8, 4}};

/// Small enough for logits of about one, however wide the heads are.
Tensor tamed(const Tensor& q) {
  const Tensor result = q * 0.25;
  eval(result);
  return result;
}

/// The second tensor serves as the keys and, rolled, as the values.
Tensor attend(const Tensor& q, const Tensor& k, const AttentionOptions& options = {}) {
  const Tensor v = contiguous(roll(k, 1, -2));
  eval(v);
  return attention(tamed(q), k, v, options);
}

/// A sliding window and a bias, over values that are computed, and narrower than the keys.
Tensor in_window(const Tensor& q, const Tensor& k) {
  const Tensor distance = reshape(arange(q.shape()[0]), {-1, 1}) + (k.shape()[0] - q.shape()[0]) - arange(k.shape()[0]);
  const Tensor scores = matmul(tamed(q), transpose(k)) * 0.25 - astype(distance, q.dtype()) * 0.0625;
  const Tensor weights = softmax(where((distance >= 0) & (distance < 30), scores, -infinity));
  return matmul(weights, slice(k, 1, {1, 12}) + 1) + 1;
}

/// With the softmax spelled out, and normalized before the second product or after it.
Tensor spelled_out(const Tensor& q, const Tensor& k, bool divides_last) {
  const Tensor scores = matmul(tamed(q), transpose(k));
  const Tensor weights = exp(scores - max(scores, {-1}, keepdims)), total = sum(weights, {-1}, keepdims);
  return divides_last ? matmul(weights, k) / total : matmul(weights / total, k);
}

/// Each batch sees as many keys as a stored tensor says.
Tensor padded(const Tensor& q, const Tensor& k) {
  const Tensor lengths = reshape((arange(k.shape()[0]) + 1) * (k.shape()[1] / 3), {-1, 1, 1});
  eval(lengths);
  return attend(q, k, {.mask = arange(k.shape()[1]) < lengths});
}

Tensor rows_of(const Tensor& q) { return expand_dims(arange(q.shape()[-2]), 1); }

Tensors with_gradients(const Tensors& in, bool is_causal) {
  const Tensors leaves{require_grad(tamed(in[0])), require_grad(in[1]), require_grad(in[2])};
  const Tensor result = attention(leaves[0], leaves[1], leaves[2], {.causal = is_causal});
  const Gradients gradients = backward(result, {.seed = tamed(flip(in[0], -1))});
  return {result, gradients[leaves[0]], gradients[leaves[1]], gradients[leaves[2]]};
}

Tensors trained(const Tensors& in) { return with_gradients(in, true); }
Tensors trained_on_all_keys(const Tensors& in) { return with_gradients(in, false); }

/// Each row's logits climb at their own rate, towards the first key or the last: some by more in a block than an
/// exponential could take, and some by little.
Tensor climbing(const Tensor& q, const Tensor& k) {
  const Tensor rows = astype(arange(q.shape()[0]), F32) - q.shape()[0] / 2;
  const Tensor bias = expand_dims(rows * abs(rows) / 1024, 1) * astype(arange(k.shape()[0]), F32);
  eval(bias);
  return attend(q, k, {.mask = bias});
}

/// All keys are the same, and their scores so large that a rounding error in one would be a huge factor.
Tensor huge_and_equal(const Tensor& q, const Tensor& v) {
  const Tensor queries = contiguous(ones_like(q) * 3), keys = contiguous(ones_like(v) * 5);
  eval({queries, keys});
  return attention(queries, keys, v, {.scale = 1.2345678e7});
}

Tensors with_peaks(const Tensors& in) {
  const Tensor scores = matmul(tamed(in[0]), transpose(in[1]), {.out = F32}), peaks = max(scores, {-1}, keepdims);
  const Tensor weights = exp(scores - peaks), totals = sum(weights, {-1}, keepdims);
  return {matmul(astype(weights / totals, F16), in[1]), astype(peaks, BF16), astype(totals, BF16)};
}

Tensor stored_mask(const Tensor& values) {
  const Tensor mask = values > -0.5;
  eval(mask);
  return mask;
}

/// The third input is a gate, which is zero in places.
Tensor gated(const Tensors& in) {
  const Tensor weights = softmax(matmul(tamed(in[0]), transpose(in[1])) * 0.25);
  return matmul(weights * in[2] * astype(stored_mask(in[2]), weights.dtype()), in[1]);
}

/// The gate comes before the total, and a divisor after it.
Tensor gated_early(const Tensor& q, const Tensor& k) {
  const Tensor scores = matmul(tamed(q), transpose(k)), weights = exp(scores - max(scores, {-1}, keepdims));
  const Tensor divisor = astype(arange(k.shape()[-2]) % 3 + 1, q.dtype());
  return matmul(tril(ones_like(scores), 5) * weights / sum(weights, {-1}, keepdims) / divisor, k);
}

Tensors trained_with_mask(const Tensors& in, const Tensor& mask) {
  const Tensors leaves{require_grad(tamed(in[0])), require_grad(in[1])};
  const Tensor result = attention(leaves[0], leaves[1], leaves[1], {.causal = true, .mask = mask});
  const Gradients gradients = backward(result, {.seed = tamed(flip(in[0], -1))});
  return {result, gradients[leaves[0]], gradients[leaves[1]]};
}

Tensor gradient_of_values(const Tensor& q, const Tensor& k) {
  const Tensor v = require_grad(k);
  return backward(sum(attention(tamed(q), k, v)))[v];
}

Tensors with_learned_bias(const Tensors& in) {
  const Tensor q = require_grad(tamed(in[0])), bias = require_grad(in[2]);
  const Tensor result = attention(q, in[1], in[1], {.causal = true, .mask = bias});
  const Gradients gradients = backward(result, {.seed = tamed(flip(in[0], -1))});
  return {gradients[q], gradients[bias]};
}

TEST_SUITE("kernels: schedules") {
  TEST_CASE("attention with a few rows") {
    Batch batch;
    batch.add(OF(padded(a, b)), floats, {{2, 1, 16}, {2, 301, 16}});
    batch.add(OF(attend(a, b, {.causal = true})), halves, {{4, 3, 19}, {2, 37, 19}});
    batch.add(OF(attend(transpose(a), transpose(b))), doubles, {{256, 2}, {256, 7}});
    batch.check();
  }

  TEST_CASE("attention in tiles") {
    Batch batch;
    batch.add(OF(attend(a, b, {.causal = true})), floats, {{2, 37, 19}, {2, 71, 19}});
    batch.add(OF(in_window(a, b)), halves, {{40, 32}, {150, 32}});
    batch.add(OF(attend(transpose(a), transpose(b))), doubles, {{256, 20}, {256, 12}});
    batch.check();
  }

  TEST_CASE("attention that divides by its total") {
    Batch batch;
    batch.add(OF(spelled_out(a, b, false)), floats, {{20, 16}, {50, 16}});
    batch.add(OF(spelled_out(a, b, true)), floats, {{2, 16}, {50, 16}});
    batch.check();
  }

  TEST_CASE("every variant of attention with a few rows") {
    Batch batch;
    batch.add(OF(padded(a, b)), brains, {{2, 1, 64}, {2, 530, 64}});
    batch.add(OF(attend(a, b)), halves, {{1, 4, 1, 128}, {1, 1, 130, 128}});
    batch.add(OF(in_window(a, b)), floats, {{5, 40}, {290, 40}});
    batch.add(OF(attend(a, b)), floats, {{3, 1}, {5, 1}});
    batch.add({"trained", trained}, floats, {{3, 64}, {70, 64}, {70, 64}});
    check_every_variant(batch);
  }

  TEST_CASE("every variant of attention with many rows") {
    Batch batch;
    batch.add(OF(attend(a, b, {.causal = true})), brains, {{133, 64}, {263, 64}});
    batch.add(OF(in_window(a, b)), halves, {{70, 20}, {301, 20}});
    batch.add(OF(padded(a, b)), halves, {{2, 17, 128}, {2, 140, 128}});
    // The first rows see no key.
    batch.add(OF(attend(a, b, {.causal = true})), halves, {{90, 192}, {17, 192}});
    batch.add(OF(attend(transpose(a), transpose(b))), brains, {{256, 24}, {256, 72}});
    batch.add({"trained", trained}, halves, {{70, 64}, {137, 64}, {137, 64}});
    batch.add(OF(attend(a, b, {.causal = true})), floats, {{70, 72}, {100, 72}});
    // On Hopper its stages fill workgroup memory to the last byte.
    batch.add(OF(matmul(softmax(matmul(a, transpose(inputs[1])) / 64 + b), inputs[2])), brains,
              {{70, 64}, {140, 64}, {140, 128}, {140}});
    check_every_variant(batch);
  }

  TEST_CASE("every variant of attention whose heads end within a line") {
    Batch batch;
    for (const std::int64_t width : {8, 32, 40, 72, 96, 104, 160})
      batch.add(OF(attend(a, b)), brains, {{66, width}, {70, width}});
    batch.add({"trained", trained}, halves, {{70, 80}, {137, 80}, {137, 80}});
    check_every_variant(batch);
  }

  TEST_CASE("masked attention over more tiles than processors, with the longest sweeps at either end") {
    if (!runs_variants()) return;
    if (gpu_target() == nullptr) return say_skipped("only a GPU deals out tiles");
    const std::int64_t heads = 2 * gpu_target()->processors + 3;
    Batch batch;
    for (const std::int64_t rows : {250, 260}) {
      batch.add(OF(attend(a, b, {.mask = rows_of(a) >= arange(18) * 15})), halves, {{heads, rows, 8}, {heads, 18, 8}});
      batch.add(OF(attend(a, b, {.mask = rows_of(a) < arange(18) * 5})), halves, {{heads, rows, 8}, {heads, 18, 8}});
    }
    batch.check();
  }

  TEST_CASE("every variant of attention whose keys are split among tiles") {
    Batch batch;
    batch.add(OF(attend(a, b, {.causal = true})), brains, {{4, 3, 64}, {1, 2100, 64}});
    batch.add(OF(in_window(a, b)), halves, {{70, 24}, {1300, 24}});  // most splits see nothing
    batch.add(OF(climbing(a, b)), halves, {{20, 16}, {1100, 16}});
    batch.add(OF(padded(a, b)), floats, {{2, 19, 7}, {2, 1500, 7}});
    batch.add({"trained", trained_on_all_keys}, halves, {{1200, 16}, {20, 16}, {20, 16}});
    check_every_variant(batch);
  }

  TEST_CASE("attention whose weights are gated") {
    Batch batch;
    batch.add(OF(gated(inputs)), floats, {{2, 3, 16}, {2, 71, 16}, {2, 3, 71}});
    batch.add(OF(gated(inputs)), floats, {{2, 37, 16}, {2, 71, 16}, {37, 71}});
    batch.add(OF(gated(inputs)), doubles, {{2, 20, 8}, {2, 30, 8}, {2, 1, 1}});
    batch.add(OF(gated_early(a, b)), floats, {{20, 16}, {50, 16}});
    batch.check();
    if (device_is("host")) return;
    const Tensor q = stored({40, 16}), k = stored({90, 16}), gate = stored({40, 90});
    const Tensor scores = matmul(q, transpose(k));
    CHECK(occurrences(explain({matmul(softmax(scores) * gate / 3, k)}), "f32[40, 90] from") == 0);
  }

  TEST_CASE("every variant of attention with a gate, a bias or a mask for each score") {
    Batch batch;
    batch.add(OF(gated(inputs)), brains, {{2, 70, 16}, {2, 304, 16}, {2, 70, 304}});
    batch.add(OF(gated(inputs)), halves, {{133, 16}, {141, 16}, {133, 141}});  // whose rows no tile load can take
    batch.add(OF(gated_early(a, b)), brains, {{70, 16}, {140, 16}});
    batch.add(OF(trained_with_mask(inputs, stored_mask(b))), halves, {{2, 150, 16}, {2, 176, 16}, {2, 150, 176}});
    batch.add(OF(trained_with_mask(inputs, b)), halves, {{2, 70, 16}, {2, 136, 16}, {70, 136}});
    batch.add(OF(attend(a, inputs[1], {.mask = transpose(b)})), brains, {{72, 256}, {130, 256}, {130, 72}});
    check_every_variant(batch);
  }

  TEST_CASE("a softmax's peak and total can be used where its product is dropped") {
    Batch batch;
    batch.add(OF(gradient_of_values(a, b)), floats, {{2, 20, 16}, {2, 30, 16}});
    batch.check();
  }

  TEST_CASE("every variant of attention whose bias learns") {
    Batch batch;
    batch.add(OF(with_learned_bias(inputs)), halves, {{2, 150, 16}, {2, 176, 16}, {150, 176}});
    batch.add(OF(with_learned_bias(inputs)), halves, {{2, 49, 16}, {2, 49, 16}, {2, 49, 49}});
    batch.add(OF(with_learned_bias(inputs)), halves, {{3, 16}, {1030, 16}, {3, 1030}});
    batch.add(OF(with_learned_bias(inputs)), halves, {{2, 1, 16}, {2, 64, 16}, {2, 1, 64}});
    batch.add(OF(with_learned_bias(inputs)), halves, {{2, 20, 16}, {2, 10, 16}, {20, 10}});
    check_every_variant(batch);
  }

  TEST_CASE("heads that share their keys, with a few queries each") {
    Batch batch;
    for (const Shape& mask : {Shape{37}, {3, 37}, {6, 1, 37}, {2, 6, 3, 37}}) {
      batch.add(OF(attend(a, inputs[1], {.causal = true, .mask = b})), floats, {{2, 6, 3, 8}, {2, 2, 37, 8}, mask});
    }
    batch.add(OF(matmul(softmax(matmul(a, transpose(repeat(b, 4, 1))) / 8), repeat(b, 4, 1))), halves,
              {{2, 8, 2, 16}, {2, 2, 70, 16}});
    batch.add(OF(matmul(softmax(matmul(a, transpose(repeat(b, 2, 0))) / 8), tile(b, {2, 1, 1}))), floats,
              {{4, 1, 16}, {2, 70, 16}});
    batch.add({"trained", trained}, halves, {{4, 20, 16}, {2, 37, 16}, {2, 37, 16}});
    batch.check();
    const Tensor q = stored({6, 3, 8}), k = stored({2, 37, 8}), bias = stored({6, 1, 37}),
                 all = contiguous(repeat(k, 3, 0));
    const AttentionOptions options{.causal = true, .mask = bias};
    CHECK(max(abs(attention(q, k, k, options) - attention(q, all, all, options))).item<float>() < 1e-5);
    CHECK(occurrences(explain({attention(q, k, k)}), "attention of 2 x 9 rows") == 1);
  }

  TEST_CASE("every variant of attention whose peaks move far, or are read") {
    Batch batch;
    batch.add(OF(climbing(a, b)), halves, {{64, 32}, {512, 32}});
    batch.add(OF(huge_and_equal(a, b)), brains, {{70, 16}, {384, 16}});
    batch.add({"with peaks", with_peaks}, halves, {{70, 32}, {384, 32}});
    check_every_variant(batch);
  }

  TEST_CASE("on warpgroups a softmax keeps its shifts, unless they can be told from an output") {
    const Tensors in{stored({70, 64}, F16), stored({300, 64}, F16), stored({300, 64}, F16)};
    const auto says = [](const Tensors& outputs, const char* words) {
      return explain(outputs).find(words) != std::string::npos;
    };
    if (!says({attention(in[0], in[1], in[2])}, "warpgroups")) return say_skipped("this device has no warpgroups");
    CHECK(says({attention(in[0], in[1], in[2])}, "keeping shifts"));
    CHECK(says({attention(require_grad(in[0]), in[1], in[2], {.causal = true})}, "keeping shifts"));
    CHECK(!says(with_peaks(in), "keeping shifts"));
  }

  TEST_CASE("attention with more tiles than a GPU has processors") {
    if (!runs_variants()) return;
    Batch batch;
    batch.add(OF(attend(a, b, {.causal = true})), halves, {{140, 17, 8}, {140, 19, 8}});
    check_against_host(batch.samples(), {Mode::Exact});
  }

  TEST_CASE("attention is one launch that allocates only its result") {
    if (device_is("host")) return say_skipped("the host fuses nothing");
    const Tensor k = stored({2, 100, 16});
    for (const std::int64_t rows : {1, 40}) {
      const Tensor q = stored({2, rows, 16});
      const Counter counter;
      eval(attention(q, k, k, {.causal = true}));
      CHECK(counter.launches() == 1);
      CHECK(counter.allocations() == 1);
    }
  }

  TEST_CASE("a growing cache of keys compiles nothing after its first few lengths") {
    if (!device_is("sim") && !device_is("cuda"))
      return say_skipped("the kernels of decoding are counted on CUDA's targets");
    const Tensor q = stored({2, 1, 64}), cache = stored({2, 1100, 64});
    const auto decode = [&](std::int64_t keys) {
      const Tensor seen = slice(cache, 1, {0, keys});
      eval(attention(q, seen, seen));
    };
    for (const std::int64_t keys : {5, 6, 7}) decode(keys);
    const Counter counter;
    for (const std::int64_t keys : {8, 9, 16, 63, 64, 65, 128, 257, 1024, 1099}) decode(keys);
    CHECK(counter.compiles() == 0);
  }
}

}  // namespace
}  // namespace ingot::test
