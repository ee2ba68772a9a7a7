// Shapes that reach each of the CPU's product schedules and their edges. Sums are of whole numbers, and so exact.
#include <doctest/doctest.h>

#include "ingot/ingot.hpp"
#include "tests/schedules/cpu_schedules.hpp"
#include "tests/schedules/variants.hpp"

namespace ingot::test {
namespace {

using enum DType;

struct Sizes {
  std::int64_t rows, depth, columns;
};

constexpr Formula plain = OF(matmul(a, b));

void add_all_orders(Batch& batch, Sizes sizes) {
  const auto [m, k, n] = sizes;
  batch.add(plain, {F32}, {{m, k}, {k, n}});
  batch.add(OF(matmul(a, transpose(b))), {F32}, {{m, k}, {n, k}});
  batch.add(OF(matmul(transpose(a), b)), {F32}, {{k, m}, {k, n}});
  batch.add(OF(matmul(transpose(a), transpose(b))), {F32}, {{k, m}, {n, k}});
}

/// The 3 x 3 windows of [height, width, channels], padded with ones, as the rows of a matrix.
Tensor windows(const Tensor& x) {
  const Tensor padded = pad(x, {1, 1, 0}, {1, 1, 0}, 1);
  return reshape(permute(unfold(unfold(padded, 0, 3, 1), 1, 3, 1), {0, 1, 3, 4, 2}), {-1, 9 * x.shape()[2]});
}

TEST_SUITE("kernels: schedules") {
  TEST_CASE("every blocking of a CPU product") {
    if (!runs_cpu_schedules()) return;
    constexpr int blockings = 4;
    Batch batch;
    batch.add(OF(linear(a, b) + 1), {F32}, {{37, 700}, {130, 700}});
    batch.add(OF(matmul(transpose(a), b)), {F64}, {{801, 29}, {801, 70}});
    batch.add(OF(matmul(a, b) - matmul(a, b + 1)), {F32}, {{20, 300}, {300, 96}});
    for_each_variant(blockings, [&](int /*variant*/) { batch.check(); });
  }

  TEST_CASE("CPU products in blocks, with either factor in either order") {
    if (!runs_cpu_schedules()) return;
    Batch batch;
    for (const Sizes sizes : {Sizes{53, 531, 37}, {24, 64, 64}, {70, 1, 9}}) add_all_orders(batch, sizes);
    batch.add(plain, {F32}, {{17, 5}, {5, 1100}});
    batch.add(plain, {F32}, {{1000, 300}, {300, 128}});
    batch.add(plain, {F32}, {{3, 1, 19, 7}, {2, 7, 21}});
    batch.check();
  }

  TEST_CASE("CPU products with few rows or few columns") {
    if (!runs_cpu_schedules()) return;
    Batch batch;
    for (const Sizes sizes : {Sizes{1, 70, 300}, {13, 401, 67}, {301, 37, 2}}) add_all_orders(batch, sizes);
    batch.add(plain, {F32}, {{130, 64}, {64}});
    batch.add(plain, {F32}, {{77}, {77}});
    batch.add(plain, {F32}, {{50, 3, 3}, {50, 3, 3}});
    batch.check();
  }

  TEST_CASE("CPU products whose depth is cut into parts") {
    if (!runs_cpu_schedules()) return;
    Batch batch;
    batch.add(OF(matmul(a, b) + 1), {F32}, {{100'003}, {100'003}});
    batch.add(OF(matmul(a, b), matmul(a, b * 2)), {F32}, {{3, 9001}, {9001, 5}});
    batch.add(OF(matmul(transpose(a), b)), {F32}, {{4100, 17}, {4100, 9}});
    batch.check();
  }

  TEST_CASE("CPU products of each type") {
    if (!runs_cpu_schedules()) return;
    Batch batch;
    for (const DType dtype : {F16, BF16, F64, I8, U16, U32, I64}) {
      batch.add(OF(matmul(a, transpose(b))), {dtype}, {{19, 70}, {21, 70}});
      batch.add(OF(matmul(a, b), matmul(b, transpose(b))), {dtype}, {{2, 5}, {5, 41}});
    }
    batch.check();
  }

  TEST_CASE("CPU products of narrow types, several to a lane, at even and odd depths") {
    if (!runs_cpu_schedules()) return;
    Batch batch;
    for (const std::int64_t depth : {2, 5, 33, 333}) {
      const std::vector<Shape> shapes{{19, depth}, {depth, 37}};
      // Past the depth, these factors are not zeros but infinities and ones.
      batch.add(OF(matmul(1 / (a + 8), b + 1, {.out = F32})), {BF16, Values::Whole, {64, 10}}, shapes);
      for (const DType dtype : {I8, U8, I16}) batch.add(OF(matmul(a, b, {.out = I32})), {dtype, Values::Edges}, shapes);
    }
    batch.check();
  }

  TEST_CASE("CPU products with prologues, siblings and epilogues") {
    if (!runs_cpu_schedules()) return;
    Batch batch;
    for (const std::int64_t rows : {5, 29}) {
      const std::vector<Shape> shapes{{rows, 70}, {70, 35}};
      batch.add(OF(matmul(a, b) * matmul(a, flip(b, 0)) + slice(b, 0, {0, 1})), {F32}, shapes);
      batch.add(OF(matmul(a, b) < 0, transpose(matmul(a, b) + 1)), {F32}, shapes);
      // Lanes past the factor's end hold 1 / 0.
      batch.add(OF(matmul(a, transpose(1 / b))), {F32, Values::Plain, {1 << 12, 1000}}, {{rows, 70}, {35, 70}});
      batch.add(OF(matmul(concat({a, a}, 1), concat({b, -b * 2}, 0))), {F32}, shapes);
      batch.add(OF(matmul(take(b, reshape(astype(slice(a, 1, {0, 1}), I32), {-1})), transpose(b))), {F32}, shapes);
    }
    batch.check();
  }

  TEST_CASE("CPU products over padded windows") {
    if (!runs_cpu_schedules()) return;
    Batch batch;
    for (const std::int64_t channels : {3, 32}) {
      batch.add(OF(matmul(windows(a), b)), {F32}, {{5, 7, channels}, {9 * channels, 20}});
      batch.add(OF(matmul(windows(a), b)), {F32}, {{5, 7, channels}, {9 * channels, 2}});
      batch.add(OF(matmul(transpose(b), windows(a))), {F32}, {{5, 7, channels}, {35, 20}});
      batch.add(OF(matmul(transpose(b), windows(a))), {F32}, {{5, 7, channels}, {35, 2}});
    }
    batch.check();
  }
}

}  // namespace
}  // namespace ingot::test
