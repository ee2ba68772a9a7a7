// Shapes that reach each schedule and each of its edges, with sizes compiled in and with sizes as arguments.
#include <doctest/doctest.h>

#include <cmath>

#include "ingot/ingot.hpp"
#include "runtime/testing.hpp"
#include "tests/schedules/cpu_schedules.hpp"
#include "tests/schedules/variants.hpp"
#include "tests/support/capabilities.hpp"

namespace ingot::test {
namespace {

using enum DType;
using enum Values;

/// A GPU of 132 processors moves whole vectors only once a kernel has about this many elements.
constexpr std::int64_t busy_elements = 140'000;

constexpr Tolerance relative{32};
constexpr Tolerance near_one{32, 1};

Tensor less_its_sum(const Tensor& x, const Dims& axes) { return x - sum(x, axes, keepdims); }

Tensor spread_about_one_at_most(const Tensor& x) { return sum(square(x - minimum(mean(x, {1}, keepdims), 1)), {1}); }

/// In one flush, small elementwise work would share a kernel, which has no tiles.
void check_each_alone(const Batch& batch) {
  for (const Sample& sample : batch.samples()) check_against_host({sample}, {Mode::Exact, Mode::Generic});
}

TEST_SUITE("kernels: schedules") {
  TEST_CASE("pointwise kernels of any length") {
    for (const std::int64_t length : {1, 7, 1024, 4097, 200003}) {
      Batch batch;
      batch.add(OF(a * b + 1), {F32, Plain}, {{length}, {length}});
      batch.add(OF(a * b + 1), {BF16, Plain}, {{length}, {length}});
      batch.add(OF(a < b, astype(a, F64)), {U8}, {{length}, {length}});
      batch.add(OF(a - b), {F16, Plain, exact, Layout::Shifted}, {{length}, {length}});
      batch.check();
    }
  }

  TEST_CASE("pointwise kernels that broadcast") {
    for (const std::int64_t length : {7, 1000, 4097}) {
      const std::int64_t rows = busy_elements / length + 1;
      Batch batch;
      batch.add(OF(a + b), {BF16, Plain}, {{rows, length}, {length}});
      batch.add(OF(a + b), {F32, Plain}, {{rows, length}, {rows, 1}});
      batch.add(OF(a + b), {I16}, {{rows / 5 + 1, 1, length}, {5, 1}});
      batch.check();
    }
  }

  TEST_CASE("pointwise kernels that move elements") {
    for (const std::int64_t length : {30, 256}) {
      const std::int64_t rows = busy_elements / length + 1;
      Batch batch;
      batch.add(OF(concat({a, -b, a}, -1)), {BF16, Plain}, {{rows, length}, {rows, 8}});
      batch.add(OF(pad(a, {1, 3}, {2, 5})), {F32, Plain}, {{rows, length}});
      batch.add(OF(flip(a, {1}) + slice(b, 1, {1, {}, 2})), {F32, Plain}, {{rows, length}, {rows, 2 * length}});
      batch.add(OF(take(a, astype(b, I32))), {F16}, {{5, length}, {rows}});
      batch.add(OF(take(a, astype(b, I64), 1)), {F32}, {{rows, 5}, {length}});
      batch.add(OF(a + rand(a.shape())), {F32}, {{rows, length}});
      batch.check();
    }
  }

  TEST_CASE("rows with seams of concats in them") {
    for (const std::int64_t length : {5, 64, 301}) {
      const Shape image{3, 41, length};
      Batch batch;
      batch.add(OF(pad(a, {0, 2, 3}, {0, 1, 4}, PadMode::Reflect)), {F32, Plain}, {image});
      batch.add(OF(pad(a, {0, 0, 1}, {0, 2, 1}, PadMode::Edge) * 2), {F16, Plain}, {image});
      batch.add(OF(pad(a, {0, 1, 2}, {0, 0, 1}, PadMode::Wrap)), {U8}, {image});
      batch.add(OF(roll(a, {2, 3}, {1, 2}) + flip(roll(a, -1, 2), {2})), {I64}, {image});
      batch.add(OF(slice(concat({a, b, a}, 2), 2, {1, {}, 2})), {F32, Plain}, {image, {3, 41, 7}});
      batch.add(OF(concat({a, b, a, b, a, b, a, b, a}, 2)), {I16}, {image, {3, 41, 1}});
      check_each_alone(batch);
    }
  }

  TEST_CASE("axes so short that they repeat within a vector") {
    for (const std::int64_t length : {2, 3, 4, 8}) {
      const Shape points{5, 96, length};
      Batch batch;
      batch.add(OF(a * b), {F32, Plain}, {points, {96, 1}});
      batch.add(OF(flip(a, {2}) - b), {I16}, {points, {length}});
      batch.add(OF(stack({a, -b}, 3)), {BF16, Plain}, {points, points});
      batch.add(OF(repeat(a, 4, 2)), {Bool}, {points});
      batch.add(OF(take(a, astype(b, I32)) * 2), {F64}, {{5, length}, {480}});
      batch.add(OF(less_its_sum(a, {2})), {F32}, {{5, 97, length}});
      check_each_alone(batch);
    }
  }

  TEST_CASE("the CPU's large tiles, prefetching and streams") {
    if (!runs_cpu_schedules()) return;
    Batch batch;
    batch.add(OF(a + transpose(b)), {F32, Plain}, {{263, 531}, {531, 263}});
    batch.add(OF(sum(a, {1})), {F32}, {{2, 50257}});
    batch.add(OF(max(a * b, {1})), {F32}, {{3, 9001}, {3, 9001}});
    batch.add(OF(sum(a * b, {0})), {F32}, {{531, 519}, {531, 519}});
    batch.add(OF(argmax(a, 0)), {U8}, {{1001, 519}});
    batch.add(OF(less_its_sum(a, {0})), {F32}, {{3, 2051}});
    // These are large enough to be prefetched.
    batch.add(OF(a + transpose(b)), {F64, Plain}, {{521, 517}, {517, 521}});
    batch.add(OF(a * b + 1), {F64, Plain}, {{262147}, {262147}});
    batch.add(OF(less_its_sum(a, {1})), {F64}, {{263, 1001}});
    batch.add(OF(sum(a, {1})), {F64}, {{2, 131101}});
    batch.add(OF(sum(a, {0})), {F64}, {{509, 519}});
    batch.check();
  }

  TEST_CASE("transposes") {
    for (const auto& [rows, columns] : {std::pair(128, 256), {131, 77}, {1000, 7}, {3, 4097}}) {
      Batch batch;
      batch.add(OF(a + transpose(b)), {F32, Plain}, {{rows, columns}, {columns, rows}});
      batch.add(OF(transpose(a)), {BF16, Plain}, {{2, rows, columns}});
      batch.add(OF(transpose(a) + 1, a + 1), {U8}, {{rows, columns}});
      check_each_alone(batch);
    }
    Batch batch;
    batch.add(OF(permute(a, {0, 2, 3, 1})), {F16, Plain}, {{2, 40, 9, 11}});
    batch.add(OF(permute(a, {2, 1, 0}) * b), {F64, Plain}, {{65, 3, 34}, {65}});
    batch.add(OF(transpose(a, 1, 2)), {BF16, Plain}, {{2, 9, 5, 64}});
    batch.add(OF(transpose(a * transpose(b) - flip(a, 0))), {F32, Plain}, {{70, 92}, {92, 70}});
    check_each_alone(batch);
  }

  TEST_CASE("transposes of a short axis, or of several that follow each other") {
    Batch batch;
    batch.add(OF(transpose(a)), {BF16, Plain}, {{3, 1400, 3}});
    batch.add(OF(transpose(a) + b), {F32, Plain}, {{2, 301, 17}, {2, 17, 301}});
    batch.add(OF(transpose(a)), {BF16, Plain}, {{520, 24}});  // whose strips are padded
    batch.add(OF(transpose(a)), {BF16, Plain}, {{303, 16}});
    batch.add(OF(transpose(a) + transpose(flip(b, 1))), {F64, Plain}, {{2051, 2}, {2051, 2}});
    batch.add(OF(permute(a, {3, 2, 1, 0})), {F16, Plain}, {{72, 3, 20, 5}});
    batch.add(OF(permute(a, {1, 3, 2, 0})), {U8}, {{190, 2, 4, 3}});
    batch.add(OF(permute(a, {1, 3, 0, 2})), {F32, Plain}, {{6, 3, 32, 10}});
    batch.add(OF(permute(a, {4, 0, 3, 2, 1})), {I16}, {{2, 40, 3, 7, 6}});
    check_each_alone(batch);
  }

  TEST_CASE("reductions of inputs that lie across each other") {
    Batch batch;
    batch.add(OF(sum(a * transpose(b), {1})), {F32}, {{131, 8200}, {8200, 131}});
    batch.add(OF(argmax(a + transpose(b), 0)), {BF16}, {{1031, 1021}, {1021, 1031}});
    batch.add(OF(a - max(a + transpose(b), {2}, keepdims)), {F16}, {{3, 40, 9000}, {3, 9000, 40}});
    batch.add(OF(sum(a * transpose(b)), argmin(flatten(a - transpose(b)), 0)), {F32}, {{200, 328}, {328, 200}});
    batch.add(OF(a - min(a + transpose(b), {1, 2}, keepdims)), {BF16}, {{5, 48, 72}, {5, 72, 48}});
    batch.check();
  }

  TEST_CASE("reductions over several axes of a permuted view") {
    Batch batch;
    batch.add(OF(sum(square(transpose(a)))), {F32}, {{260, 300}});
    batch.add(OF(max(permute(flip(a, 2), {2, 1, 0}), {1})), {F32}, {{50, 7, 200}});
    batch.add(OF(max(permute(a, {0, 3, 1, 2}) * b, {1, 3}), permute(a, {0, 3, 1, 2}) + 1), {I32},
              {{3, 30, 31, 24}, {24, 1, 1}});
    batch.add(OF(min(transpose(transpose(a) + 1))), {F16}, {{260, 300}});
    batch.add(OF(sum(slice(transpose(a), {{1, -1}, {0, {}, 2}}))), {F32}, {{520, 300}});
    batch.add(OF(sum(reshape(transpose(a), {20, 15, 260}), {0, 2})), {F32}, {{260, 300}});
    batch.add(OF(group_norm(permute(a, {0, 3, 1, 2}), 4)), {F32, Plain, {64, 4}}, {{3, 30, 31, 24}});
    batch.check();
  }

  TEST_CASE("large transpositions in front of scans, concats and gathers") {
    Batch batch;
    batch.add(OF(cumsum(transpose(a), 1)), {I32}, {{520, 510}});
    batch.add(OF(concat({transpose(a), b}, 1)), {U8}, {{520, 510}, {510, 9}});
    batch.add(OF(take(transpose(a), arange(600) * 7 % 510)), {F16}, {{520, 510}});
    batch.check();
  }

  TEST_CASE("row reductions") {
    Batch batch;
    for (const Shape& shape : {Shape{1001, 2}, {1001, 7}, {67, 64}, {35, 1000}, {5, 4097}, {3, 50257}, {2, 131072}}) {
      batch.add(OF(sum(a * b, {1}), max(a + b, {1})), {F32}, {shape, {shape[1]}});
      batch.add(OF(sum(a, {1}) + 1), {I8}, {shape});
      batch.add(OF(argmax(a, 1)), {BF16, Plain}, {shape});
    }
    batch.check();
  }

  TEST_CASE("row reductions that flow back") {
    Batch batch;
    for (const Shape& shape : {Shape{1001, 7}, {67, 64}, {35, 1000}, {5, 4096}, {5, 4097}, {3, 50257}, {2, 131072}}) {
      batch.add(OF(less_its_sum(a + b, {1}), min(a + b, {1})), {F32}, {shape, {shape[1]}});
      batch.add(OF(softmax(a)), {BF16, Plain, relative}, {shape});
    }
    for (const Shape& shape : {Shape{35, 1000}, {3, 50257}}) {
      batch.add(OF(softmax(a * 8)), {F32, Plain, relative}, {shape});
      batch.add(OF(layer_norm(a + 100, b)), {F64, Plain, {512, 1}}, {shape, {shape[1]}});
    }
    batch.check();
  }

  TEST_CASE("many short rows, packed") {
    Batch batch;
    batch.add(OF(less_its_sum(a, {1}), max(a, {1})), {F32}, {{40001, 7}});
    batch.add(OF(softmax(a + b)), {BF16, Plain, relative}, {{2803, 99}, {99}});
    batch.add(OF(argmax(a - b, 1)), {I8}, {{90500, 3}, {90500, 3}});
    batch.check();
  }

  TEST_CASE("reductions large enough for vectors whatever their sizes") {
    Batch batch;
    batch.add(OF(less_its_sum(a, {1})), {BF16}, {{1051, 1000}});
    batch.add(OF(sum(a, {1})), {F16}, {{9, 131072}});
    batch.add(OF(sum(a, {0}), argmax(a, 0)), {F32}, {{4099, 260}});
    batch.check();
  }

  TEST_CASE("results too large for the caches") {
    if (!device_is("cpu")) return say_skipped("only a CPU stores these differently");
    Batch batch;
    batch.add(OF(astype(a, F64)), {U8}, {{4'200'003}});
    batch.add(OF(a - sum(a, {1}, keepdims)), {I8}, {{4199, 1001}});
    batch.add(OF(pad(astype(a, F64), {0, 3}, {0, 2})), {U8}, {{8195, 512}});
    batch.add(OF(concat({astype(a, F64), astype(b, F64)}, 1)), {U8}, {{16411, 224}, {16411, 37}});
    batch.add(OF(matmul(a, b) + 1), {I64}, {{4099, 3}, {3, 1024}});
    batch.add(OF(matmul(a, b) + 1), {I64}, {{4099, 3}, {3, 1027}});
    batch.check();
  }

  TEST_CASE("rows too wide for any chip") {
    Batch batch;
    batch.add(OF(less_its_sum(a, {1})), {F32}, {{1, 2'200'001}});
    batch.add(OF(log_softmax(a)), {F32, Plain, relative}, {{1, 300'001}});
    batch.check();
  }

  TEST_CASE("every variant of many short rows that lie side by side") {
    if (gpu_target() == nullptr) return say_skipped("these are layouts of a GPU's");
    const std::int64_t many = std::int64_t{gpu_target()->processors} * 1024;
    Batch batch;
    batch.add(OF(sum(a, {1}), argmax(a, 1)), {BF16}, {{many / 8, 10, 64}});
    batch.add(OF(a - max(a, {1}, keepdims)), {F16}, {{many / 3, 21, 6}});
    batch.add(OF(min(a, {0})), {F32}, {{19, 4 * many + 4}});
    check_every_variant(batch);
  }

  TEST_CASE("elementwise work on short runs of a large input") {
    Batch batch;
    batch.add(OF(permute(a, {1, 0, 2}) + 1), {BF16}, {{130, 131, 4}});
    batch.add(OF(slice(a, 1, {1, 7}) * slice(a, 1, {6})), {F32}, {{6001, 12}});
    batch.check();
  }

  TEST_CASE("every variant of a row that crowds a cluster") {
    Batch batch;
    batch.add(OF(less_its_sum(a * b, {0, 2})), {F16}, {{3, 2, 30000}, {3, 2, 30000}});
    check_every_variant(batch);
  }

  TEST_CASE("rows that each processor reads again from its cache") {
    const ir::Target* gpu = gpu_target();
    if (gpu == nullptr || gpu->max_cluster_size > 1 || gpu->processors > 200) {
      return say_skipped("this needs a GPU without clusters, and few enough processors to fill quickly");
    }
    const std::int64_t rows = gpu->processors + 1;
    Batch batch;
    batch.add(OF(less_its_sum(astype(a, F32) + b, {1}) * max(a, {1}, keepdims)), {F16}, {{rows, 16411}, {16411}});
    if (rows < 20) batch.add(OF(softmax(a + b)), {F16, Plain, relative}, {{rows, 40960}, {rows, 40960}});
    const std::vector<Arrays> expected = run(batch.samples(), "host");
    for (int variant = 0; variant < 3; ++variant) {
      runtime::use_variant(default_device(), variant);
      check_against(expected, batch.samples(), {Mode::Exact});
    }
    runtime::use_variant(default_device(), -1);
  }

  TEST_CASE("softmax of rows that start or end with many masked elements") {
    Batch batch;
    for (const Shape& shape : {Shape{9, 100}, {2, 50257}}) {
      batch.add(OF(softmax(where(abs(arange(a.shape()[1]) - a.shape()[1] / 2) < 9, a, -INFINITY))),
                {F32, Plain, relative}, {shape});
    }
    batch.check();
  }

  TEST_CASE("rows that are not contiguous or not aligned") {
    Batch batch;
    for (const Shape& shape : {Shape{130, 40}, {6, 2048}}) {
      batch.add(OF(less_its_sum(a, {1})), {F32, Whole, exact, Layout::Transposed}, {shape});
      batch.add(OF(less_its_sum(a, {1})), {F16, Whole, exact, Layout::Shifted}, {shape});
      batch.add(OF(sum(concat({a, b}, 1), {1})), {F32}, {shape, {shape[0], 3}});
    }
    batch.check();
  }

  TEST_CASE("column reductions") {
    Batch batch;
    for (const Shape& shape : {Shape{2, 4097}, {7, 1000}, {19, 1030}, {300, 256}, {1000, 7}, {4097, 33}, {50257, 2}}) {
      batch.add(OF(sum(a * b, {0})), {BF16}, {shape, shape});
      batch.add(OF(argmin(a, 0)), {F16, Plain}, {shape});
      batch.add(OF(less_its_sum(a, {0})), {F32}, {shape});
    }
    batch.check();
  }

  TEST_CASE("reductions over mixed axes") {
    Batch batch;
    batch.add(OF(sum(a, {1})), {F32}, {{5, 301, 36}});
    batch.add(OF(sum(a, {0, 2}), max(a, {0, 2})), {F32}, {{17, 6, 250}});
    batch.add(OF(sum(a, {0, 2})), {I32}, {{9, 5, 31, 3}});
    batch.add(OF(less_its_sum(a, {1, 3})), {F32}, {{3, 7, 5, 33}});
    batch.add(OF(less_its_sum(a, {0, 2, 3})), {F64}, {{8, 3, 20, 20}});
    batch.add(OF(less_its_sum(less_its_sum(a, {1}), {0})), {F32}, {{70, 90}});
    batch.add(OF(softmax(a, 1)), {F32, Plain, relative}, {{3, 1000, 5}});
    batch.add(OF(var(a, {0, 2})), {F32, Plain, near_one}, {{40, 3, 129}});
    batch.check();
  }

  TEST_CASE("reductions of a few rows that lie side by side, or that alternate in short pieces") {
    Batch batch;
    for (const Shape& shape : {Shape{301, 4, 3, 1}, {3, 2000, 5, 1}, {2, 300, 33, 1}, {2, 9000, 6, 8}, {5, 70, 7, 3}}) {
      batch.add(OF(less_its_sum(a, {1, 3})), {F32}, {shape});
      batch.add(OF(var(a, {1, 3}), max(a, {1, 3})), {F16, Plain, near_one}, {shape});
    }
    batch.check();
    check_every_variant(batch);
  }

  TEST_CASE("rows that alternate in short pieces, in many strips or parts") {
    if (!runs_cpu_schedules()) return;
    for (const Shape& shape : {Shape{3, 150, 32, 10}, {1, 70, 1500, 3}, {1, 5000, 5, 12}, {7, 90, 9, 2}}) {
      Batch batch;
      batch.add(OF(less_its_sum(a, {1, 3}), min(a, {1, 3})), {F32}, {shape});
      batch.add(OF(sum(a - max(a, {1, 3}, keepdims), {1, 3}, keepdims) + b), {I32}, {shape, {shape[2], 1}});
      check_each_alone(batch);
    }
  }

  TEST_CASE("variances and softmaxes of rows that no registers hold") {
    for (const auto& [shape, axis] : {std::pair(Shape{2, 40001}, 1), {{4099, 36}, 0}, {{1, 300'000}, 1}}) {
      const Shape both = axis == 0 ? Shape{1, shape[0], shape[1]} : Shape{shape[0], shape[1], 1};
      Batch batch;
      batch.add(OF(var(a, {1}), mean(a, {1}), argmax(a, 1)), {F32, Plain, near_one}, {both});
      batch.add(OF(ingot::std(a, {1})), {BF16, Plain, relative}, {both});
      batch.add(OF(logsumexp(a * 40, {1})), {F32, Plain, relative}, {both});
      batch.add(OF(sum(square(a - sum(a, {1}, keepdims) / 50), {1})), {F64, Plain, {4096}}, {both});
      batch.add(OF(sum(exp(a - max(a, {1}, keepdims) / 2), {1})), {F32, Plain, relative}, {both});
      batch.check();
    }
    Batch batch;
    batch.add(OF(softmax(a, 0)), {F32, Plain, relative}, {{7001, 40}});
    batch.add(OF(layer_norm(a)), {F32, Plain, near_one}, {{1, 300'001}});
    batch.check();
  }

  TEST_CASE("the variance of a long row does not cancel") {
    constexpr std::int64_t length = 100'000;
    const Tensor step = astype(arange(length), F32);
    const Tensor wave = contiguous(4096 + step % 2), outlier = contiguous(where(step == 0, 0, wave));
    eval({wave, outlier});
    CHECK(var(wave).item<double>() == doctest::Approx(0.25).epsilon(1e-4));
    CHECK(var(outlier).item<double>() == doctest::Approx(0.25 + 4096.0 * 4097 / length).epsilon(1e-3));
  }

  TEST_CASE("equal elements do not deviate") {
    for (const float value : {3.F, 255.F, 0x1p90F}) {
      const Tensor x = contiguous(full({1000, 60}, value));
      eval(x);
      CHECK(max(ingot::std(x, {0})).item<float>() == 0);
      CHECK(var(x).item<float>() == 0);
    }
  }

  TEST_CASE("long rows with infinities") {
    Batch batch;
    for (const Shape& shape : {Shape{4, 40001}, {1, 300'000}}) {
      batch.add(OF(logsumexp(a - INFINITY, {1})), {F32, Plain}, {shape});
      batch.add(OF(logsumexp(where(a > 1.99, INFINITY, a), {1})), {F32, Plain}, {shape});
      batch.add(OF(logsumexp(where(a > 1.99, a, -INFINITY), {1})), {F32, Plain, relative}, {shape});
      batch.add(OF(spread_about_one_at_most(where(a > 1.99, INFINITY, a))), {F32, Plain}, {shape});
      batch.add(OF(logsumexp(sqrt(a + 1.999), {1}), var(1 / floor(a), {1})), {F32, Plain, relative}, {shape});
    }
    batch.check();
  }

  TEST_CASE("full reductions") {
    Batch batch;
    for (const Shape& shape : {Shape{2}, {1000}, {257, 1021}}) {
      batch.add(OF(sum(a * a), min(a)), {F32}, {shape});
      batch.add(OF(argmax(a)), {BF16, Plain}, {shape});
      batch.add(OF(a - max(a), any(a > 3)), {I32}, {shape});
    }
    batch.check();
  }

  TEST_CASE("a NaN wins wherever it lies") {
    Batch batch;
    for (const Shape& shape : {Shape{101, 20}, {2, 50257}, {4097, 3}}) {
      batch.add(OF(argmax(sqrt(a + 1.999), 1), max(sqrt(a + 1.999), {1})), {F32, Plain}, {shape});
      batch.add(OF(argmin(a, 0), min(a, {0})), {F32, Spiked}, {shape});
    }
    batch.check();
  }
}

}  // namespace
}  // namespace ingot::test
