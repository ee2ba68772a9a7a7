// Shapes that reach each GPU product schedule, its variants and its edges. Sums are of whole numbers, and so exact. The
// CPU's schedules have cpu_products_test.cpp, and run these too.
#include <doctest/doctest.h>

#include "ingot/ingot.hpp"
#include "tests/codegen/kernels.hpp"
#include "tests/schedules/batch.hpp"
#include "tests/schedules/variants.hpp"
#include "tests/support/capabilities.hpp"

namespace ingot::test {
namespace {

using enum DType;

struct Sizes {
  std::int64_t rows, depth, columns;
};

// Named as in BLAS, by whether each factor is transposed.
constexpr Formula nn = OF(matmul(a, b)), nt = OF(matmul(a, transpose(b))), tn = OF(matmul(transpose(a), b)),
                  tt = OF(matmul(transpose(a), transpose(b)));

void add_all_orders(Batch& batch, const Data& data, Sizes sizes) {
  const auto [m, k, n] = sizes;
  batch.add(nn, data, {{m, k}, {k, n}});
  batch.add(nt, data, {{m, k}, {n, k}});
  batch.add(tn, data, {{k, m}, {k, n}});
  batch.add(tt, data, {{k, m}, {n, k}});
}

/// The largest of `count` products that share `a`.
Tensor siblings(const Tensor& a, const Tensor& b, int count) {
  Tensor result = matmul(a, b);
  for (int i = 1; i < count; ++i) result = maximum(result, matmul(a, roll(b, i, 0)) - i);
  return result;
}

Tensor rows_chosen_by(const Tensor& a, const Tensor& table) {
  return take(table, reshape(astype(slice(a, 1, {0, 1}), I32), {-1}));
}

/// Channels-last in and out.
Tensor last_conv(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  return moveaxis(conv(moveaxis(x, -1, 1), weight, options), 1, -1);
}

Tensors last_conv_gradients(const Tensor& x, const Tensor& weight) {
  const Tensor a = require_grad(x), b = require_grad(weight), y = last_conv(a, b, {.padding = 1});
  const Gradients gradients = backward(y, {.seed = contiguous(pad(x, {0, 1, 0, 0}, {0, 0, 1, 0}, 1))});
  return {gradients[a], gradients[b]};
}

TEST_SUITE("kernels: schedules") {
  TEST_CASE("products that are tiny or shallow") {
    Batch batch;
    batch.add(nn, {BF16}, {{3, 4, 5}, {3, 5, 300}});
    batch.add(nn, {F32}, {{50, 3, 3}, {3, 3}});
    batch.add(tt, {I16}, {{2, 1, 7, 3}, {5, 4, 7}});
    batch.add(OF(matmul(a, b) + 1, matmul(a, -b)), {F16}, {{33, 2}, {2, 40}});
    batch.add(nn, {F32}, {{1, 1}, {1, 1}});
    batch.add(nn, {BF16}, {{11'300, 6, 12}, {11'300, 12, 8}});  // enough for vectors
    batch.add(nn, {BF16}, {{17'000, 16}, {16, 16}});
    batch.add(nt, {F32}, {{301, 8}, {1, 8}});
    batch.check();
  }

  TEST_CASE("products in register tiles") {
    Batch batch;
    add_all_orders(batch, {F32}, {36, 40, 44});
    batch.add(nn, {F32, Values::Whole, exact, Layout::Shifted}, {{2, 1, 33, 35}, {3, 35, 19}});
    batch.add(nt, {F32}, {{130, 72}, {140, 72}});
    batch.add(tn, {I8}, {{70, 24}, {70, 21}});
    batch.add(nt, {I64}, {{17, 9}, {20, 9}});
    batch.check();
  }

  TEST_CASE("products on matrix units") {
    Batch batch;
    batch.add(OF(relu(matmul(a, b) + slice(b, 0, {0, 1}))), {F16}, {{100, 136}, {136, 88}});
    batch.add(tt, {BF16}, {{136, 104}, {81, 136}});
    batch.check();
  }

  TEST_CASE("products of odd sizes, whose factors are first copied to aligned rows") {
    if (!runs_variants()) return;
    Batch batch;
    batch.add(nn, {BF16}, {{257, 259}, {259, 261}});
    batch.check();
  }

  TEST_CASE("products with few rows or few columns") {
    Batch batch;
    add_all_orders(batch, {F16}, {1, 200, 72});
    batch.add(nn, {F32}, {{3, 77}, {77, 131}});
    batch.add(nt, {F32}, {{2, 13, 64}, {2, 21, 64}});
    batch.add(nn, {I32}, {{50, 40}, {40, 4}});
    batch.add(tn, {F32}, {{33, 50}, {33, 2}});
    batch.check();
  }

  TEST_CASE("products whose depth is split") {
    Batch batch;
    batch.add(OF(matmul(a, b) + 1), {I32}, {{150'001}, {150'001}});
    batch.add(OF(matmul(transpose(a), b) < 0), {F32}, {{7001, 20}, {7001, 20}});
    batch.check();
  }

  TEST_CASE("products with prologues, siblings and epilogues") {
    Batch batch;
    for (const std::int64_t rows : {2, 29}) {
      const std::vector<Shape> shapes{{rows, 70}, {70, 36}};
      batch.add(OF(siblings(a, b, 3)), {F32}, shapes);
      batch.add(OF(matmul(a, b) < 0, transpose(matmul(a, b) + 1)), {F32}, shapes);
      // Past the depth, these factors are not zeros but infinities and ones.
      batch.add(OF(matmul(1 / (a + 8), b + 1)), {F32, Values::Whole, {64, 10}}, shapes);
      batch.add(OF(matmul(rows_chosen_by(a, b), transpose(b))), {F32}, shapes);
    }
    batch.check();
  }

  TEST_CASE("every variant of a product in tiles") {
    Batch batch;
    add_all_orders(batch, {BF16}, {264, 136, 200});
    batch.add(nn, {F16}, {{2, 70, 131}, {2, 131, 77}});
    batch.add(nt, {BF16}, {{184, 320}, {504, 320}});  // for three consumers
    batch.add(OF(siblings(a, b, 2)), {F16}, {{136, 72}, {72, 136}});
    batch.add(OF(siblings(a + 1, b, 3)), {F16}, {{72, 200}, {200, 88}});
    batch.add(OF(matmul(concat({a, a}, 1), pad(b, {8, 0}, {56, 0}), {.out = F32})), {BF16}, {{130, 64}, {64, 72}});
    batch.add(OF(matmul(a, transpose(b), {.tf32 = true})), {F32}, {{130, 100}, {90, 100}});
    batch.add(OF(matmul(transpose(a), b, {.tf32 = true})), {F32}, {{100, 132}, {100, 92}});
    batch.add(OF(matmul(transpose(a), b) + 1), {BF16}, {{4100, 40}, {4100, 24}});
    batch.add(nn, {F32}, {{140, 60}, {60, 260}});
    batch.add(nn, {I32}, {{140, 60}, {60, 260}});
    batch.add(OF(siblings(a, b, 4)), {F64}, {{130, 90}, {90, 100}});
    check_every_variant(batch);
  }

  TEST_CASE("every variant of a product whose tiles end within a line") {
    if (gpu_target() == nullptr || !gpu_target()->has_warpgroups) return say_skipped("only Hopper has such tiles");
    Batch batch;
    // One wave of such tiles, whose last rows and columns are ragged.
    for (const std::int64_t columns : {96, 160})
      batch.add(nt, {BF16}, {{130, 512}, {gpu_target()->processors / 2 * columns - 24, 512}});
    check_every_variant(batch);
  }

  TEST_CASE("every variant of a product of F32 or F64") {
    Batch batch;
    add_all_orders(batch, {F64}, {136, 70, 150});
    batch.add(tt, {F32}, {{71, 137}, {149, 71}});
    batch.add(OF(siblings(a, b, 2)), {F32}, {{136, 132}, {132, 88}});
    batch.add(nn, {F64, Values::Plain, {256, 16}}, {{2, 67, 131}, {2, 131, 77}});
    batch.add(nt, {F64}, {{21, 530}, {107, 530}});
    check_every_variant(batch);
  }

  TEST_CASE("a large product of F32 uses every bit of its factors") {
    constexpr std::int64_t side = 128;
    const Tensor dense = full({side, side}, 1 + 0x1p-11 + 0x1p-23), unit = eye(side);
    eval({dense, unit});
    CHECK(all((matmul(dense, unit) == dense) & (matmul(unit, dense) == dense)).item<bool>());
  }

  TEST_CASE("every variant of a skinny product") {
    Batch batch;
    batch.add(nt, {BF16}, {{4, 520}, {100, 520}});
    batch.add(nn, {BF16}, {{12, 304}, {304, 296}});
    batch.add(OF(siblings(a, b, 2)), {F16}, {{2, 9000}, {9000, 32}});
    batch.add(nn, {F32}, {{300, 260}, {260, 16}});
    check_every_variant(batch);
  }

  TEST_CASE("every variant of a product by one row that is normalized") {
    constexpr Data floats{F32, Values::Plain, {256, 1}}, brains{BF16, Values::Plain, {8, 4}};
    Batch batch;
    batch.add(OF(linear(layer_norm(a, flip(flatten(a), 0), flatten(a)), b)), brains, {{1, 768}, {37, 768}});
    batch.add(OF(matmul(rms_norm(a), b)), floats, {{1, 131}, {131, 70}});
    batch.add(OF(siblings(softmax(a), b, 2)), floats, {{1, 8192}, {8192, 32}});
    batch.add(OF(linear(a - astype(argmax(a), F32), b)), floats, {{1, 5001}, {1, 5001}});
    check_every_variant(batch);
  }

  TEST_CASE("every variant of a small, deep product") {
    Batch batch;
    batch.add(OF(siblings(concat({a, a + 1}, 1), b, 4)), {BF16}, {{16, 136}, {272, 256}});
    batch.add(nt, {F16}, {{21, 530}, {107, 530}});
    batch.add(OF(transpose(matmul(a, b, {.tf32 = true})) + 1), {F32}, {{9, 200}, {200, 1100}});
    check_every_variant(batch);
  }

  TEST_CASE("every variant of a convolution") {
    Batch batch;
    batch.add(OF(relu(conv(a, b, {.padding = 1}))), {BF16}, {{2, 16, 13, 11}, {40, 16, 3, 3}});
    batch.add(OF(conv(a, b, {.stride = 2, .padding = 2})), {F16}, {{2, 3, 41, 37}, {24, 3, 5, 5}});
    check_every_variant(batch);
  }

  TEST_CASE("every variant of a convolution whose windows come by tile loads") {
    if (!runs_variants()) return;
    Batch batch;
    batch.add(OF(last_conv(a, b, {.stride = {2, 1}, .padding = {2, 1}, .dilation = {2, 1}})), {BF16},
              {{3, 21, 17, 64}, {8, 64, 2, 3}});
    batch.add(OF(last_conv(slice(a, 2, {8, 136}), b, {.stride = 3, .padding = 1, .groups = 2})), {F16},
              {{1, 520, 136}, {16, 64, 2}});
    batch.add(OF(last_conv(a, b, {.stride = 2, .padding = {1, 0, 1}})), {BF16}, {{2, 7, 8, 10, 64}, {8, 64, 2, 1, 2}});
    batch.add(OF(last_conv_gradients(a, b)), {BF16}, {{2, 23, 23, 64}, {64, 64, 2, 2}});
    for (const Sample& sample : batch.samples()) {
      // A real GPU's first choice for so little may be another schedule.
      if (!device_is("sim") || gpu_target() == nullptr || !gpu_target()->has_warpgroups) break;
      const ModeScope exact(Mode::Exact);
      const Tensors results = pending_results(sample);
      CHECK_MESSAGE(occurrences(explain(results), "loading windows") == std::ssize(results), sample.name);
    }
    check_every_variant(batch);
  }

  // The host would take minutes. F32 runs on other schedules, and sums whole numbers exactly.
  TEST_CASE("every variant of a convolution that fills a GPU") {
    if (!device_is("cuda")) return say_skipped("only a GPU is quick enough for large convolutions");
    const auto whole = [](const Shape& shape) { return contiguous(floor(rand(shape) * 3) - 1); };
    const Tensor x = whole({9, 47, 61, 128}), weight = whole({256, 128, 3, 3}), seed = whole({9, 24, 61, 256});
    const auto results = [&](DType dtype) {
      const Tensor a = require_grad(contiguous(astype(x, dtype))), b = require_grad(contiguous(astype(weight, dtype)));
      const Tensor y = last_conv(a, b, {.stride = {2, 1}, .padding = {1, 2}, .dilation = {1, 2}});
      const Gradients gradients = backward(y, {.seed = contiguous(astype(seed, dtype))});
      const Tensors all{y, gradients[a], gradients[b]};
      eval(all);
      return all;
    };
    const Tensors expected = results(F32);
    for_each_variant(most_variants, [&](int) {
      const Counter counter;
      const Tensors found = results(F16);
      for (std::size_t i = 0; i < found.size(); ++i) CHECK(all(astype(found[i], F32) == expected[i]).item<bool>());
      CHECK(counter.fallbacks() == 0);
    });
  }

  // Likewise. Multiplying by a vector from the right checks every result against a reduction.
  TEST_CASE("every variant of a product that fills a GPU") {
    if (!device_is("cuda") && !device_is("rocm")) return say_skipped("only a GPU is quick enough for large products");
    const auto whole = [](const Shape& shape, DType dtype) { return astype(floor(rand(shape) * 5) - 2, dtype); };
    for (const auto& [dtype, sizes] : {std::pair<DType, Sizes>{BF16, {2056, 520, 3080}},
                                       {F32, {2056, 264, 3080}},
                                       {F64, {2056, 264, 3080}},
                                       {BF16, {200, 16392, 136}},
                                       {BF16, {3, 1032, 20001}}}) {
      const Tensor a = whole({sizes.rows, sizes.depth}, dtype), b = whole({sizes.depth, sizes.columns}, dtype);
      const Tensor weights = whole({sizes.columns}, F64);
      const Tensor expected = sum(astype(a, F64) * sum(astype(b, F64) * weights, 1), 1);
      eval({a, b, weights, expected});
      for_each_variant(most_variants, [&](int) {
        const Counter counter;
        CHECK(sum(astype(matmul(a, b, {.out = dtype == F64 ? F64 : F32}), F64) * weights, 1).to_vector<double>() ==
              expected.to_vector<double>());
        CHECK(counter.fallbacks() == 0);
      });
    }
  }
}

}  // namespace
}  // namespace ingot::test
