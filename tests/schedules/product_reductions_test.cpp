// Reductions that run in the kernel of the product whose result they read.
#include <doctest/doctest.h>

#include "ingot/ingot.hpp"
#include "tests/codegen/kernels.hpp"
#include "tests/schedules/variants.hpp"
#include "tests/support/capabilities.hpp"
#include "tests/support/device.hpp"

namespace ingot::test {
namespace {

using enum DType;

constexpr Data whole{BF16}, roughly{F16, Values::Whole, {16, 4}};

bool reduces_products() {
  const bool does = gpu_target() != nullptr && gpu_target()->has_async_copies;
  if (!does) say_skipped("reductions join products only on NVIDIA's GPUs, and on their simulators");
  return does;
}

/// The fewest rows, in multiples of `unit`, with which a product of so many columns fills the device.
std::int64_t rows_for(std::int64_t columns, std::int64_t unit = 1) {
  return (std::int64_t{gpu_target()->processors} * 128 * 128 / columns / unit + 1) * unit;
}

Tensor row(const Tensor& matrix) { return slice(matrix, 0, {0, 1}); }
Tensor column(const Tensor& matrix) { return slice(matrix, 1, {0, 1}); }
Tensor wide(const Tensor& a, const Tensor& b) { return matmul(a, b, {.out = F32}); }

void check_joined(const Batch& batch, bool joins = true) {
  for (const Sample& sample : batch.samples()) {
    const std::string plan = exact_plan(sample);
    CHECK_MESSAGE(occurrences(plan, ", reducing ") == int{joins}, sample.name, "\n", plan);
  }
  joins ? check_every_variant(batch) : batch.check();
}

Tensors normalized(const Tensor& x) {
  const Tensor zero = zeros({x.shape()[1]}, {.dtype = x.dtype(), .device = x.device()});
  const auto [output, mean, variance] = batch_norm_training(x, zero, zero + 1);
  return {relu(output), mean, variance};
}

TEST_SUITE("kernels: schedules") {
  TEST_CASE("the rows of a product are reduced in its kernel") {
    if (!reduces_products()) return;
    Batch batch;
    batch.add(OF(argmin(row(b) - 2 * matmul(a, b), 1)), whole, {{rows_for(328), 16}, {16, 328}});
    batch.add(OF(max(matmul(a, b), {-1}), argmax(matmul(a, b), -1)), {F16, Values::Spiked, {2, 1}},
              {{3, rows_for(3 * 99), 16}, {3, 16, 99}});
    batch.add(OF(logsumexp(wide(a, b) / 16, {1})), roughly, {{rows_for(40), 24}, {24, 40}});
    batch.add(OF(sum(abs(wide(a, b)), {1, 2})), whole, {{5, rows_for(5 * 64), 16}, {16, 64}});
    check_joined(batch);
  }

  TEST_CASE("the columns of a product are reduced in its kernel") {
    if (!reduces_products()) return;
    Batch batch;
    batch.add(OF(relu(wide(a, b) + column(a)), sum(relu(wide(a, b) + column(a)), {0})), whole,
              {{rows_for(200), 16}, {16, 200}});
    batch.add(OF(argmax(matmul(a, b), 1)), whole, {{2, rows_for(2 * 72, 256), 16}, {16, 72}});
    batch.add(OF(min(matmul(a, b) * matmul(a, flip(b, 2)), {1})), {F16}, {{3, rows_for(3 * 37), 16}, {3, 16, 37}});
    batch.add({"batch norm", [](const Tensors& in) { return normalized(wide(in[0], in[1]) + 100); }},
              {F16, Values::Whole, {256, 8}}, {{rows_for(64), 16}, {16, 64}});
    check_joined(batch);
  }

  TEST_CASE("groups of a product's columns are reduced in its kernel") {
    if (!reduces_products()) return;
    const std::vector<Shape> shapes{{2, rows_for(80, 256), 16}, {16, 40}};
    Batch batch;
    batch.add(OF(var(reshape(wide(a, b), {2, -1, 4, 10}), {1, 3})), {F16, Values::Whole, {256, 8}}, shapes);
    batch.add(OF(min(reshape(matmul(a, b), {-1, 2, 4, 5}), {0, 2})), whole, shapes);
    check_joined(batch);
  }

  TEST_CASE("all of a product is reduced in its kernel") {
    if (!reduces_products()) return;
    Batch batch;
    batch.add(OF(count_nonzero(matmul(a, b) > 3), argmax(reshape(matmul(a, b), {-1}), 0)), whole,
              {{40 * rows_for(40 * 32), 16}, {16, 32}});
    check_joined(batch);
  }

  TEST_CASE("a product of F32 is reduced in its kernel where tensor cores multiply it") {
    if (!reduces_products()) return;
    Batch batch;
    batch.add(OF(max(matmul(a, b, {.tf32 = true}), {0})), {F32}, {{rows_for(96), 16}, {16, 96}});
    if (gpu_target()->matrix.takes_f64)
      batch.add(OF(argmin(matmul(a, transpose(b)), 1)), {F32}, {{rows_for(136), 20}, {136, 20}});
    check_joined(batch);
  }

  TEST_CASE("a reduction that needs a later kernel's result has the product wait for it") {
    if (!reduces_products()) return;
    const auto nearest = [](const Tensors& in) -> Tensors {
      const Tensor dots = wide(in[0], in[1]);
      return {argmin(sum(square(astype(in[1], F32)), {0}) - 2 * dots, 1)};
    };
    Batch batch;
    batch.add({"nearest", nearest}, whole, {{rows_for(256), 16}, {16, 256}});
    check_joined(batch);
  }

  TEST_CASE("a reduction that was recorded before the product goes along with those of its result") {
    if (!reduces_products()) return;
    const auto both = [](const Tensors& in) -> Tensors {
      const Tensor earlier = max(in[2], {0});
      return {earlier + max(matmul(in[0], in[1]), {0})};
    };
    Batch batch;
    batch.add({"both", both}, whole, {{rows_for(64), 16}, {16, 64}, {rows_for(64), 64}});
    check_joined(batch);
  }

  TEST_CASE("a product that is only reduced is never stored") {
    if (!reduces_products()) return;
    const std::int64_t rows = rows_for(512);
    const Tensor a = stored({rows, 16}, BF16), b = stored({16, 512}, BF16);
    const Counter counter;
    const Tensor scores = matmul(a, b), best = max(scores, {1}) * 2;
    CHECK(occurrences(explain({best}), "bf16[" + std::to_string(rows) + ", 512]") == 0);
    eval(best);
    CHECK(counter.launches() == 2);
    CHECK(all(max(contiguous(transpose(scores)), {0}) * 2 == best).item<bool>());
  }

  TEST_CASE("reductions that tiles do not suit stay apart from their product") {
    if (!reduces_products()) return;
    const std::vector<Shape> shapes{{rows_for(128, 256), 16}, {16, 128}};
    Batch batch;
    batch.add(OF(softmax(wide(a, b) / 16)), roughly, shapes);
    batch.add(OF(max(reshape(matmul(a, b), {-1, 32}), {1})), whole, shapes);
    batch.add(OF(max(reshape(matmul(a, b), {-1, 8, 128}), {1})), whole, shapes);
    batch.add(OF(sum(wide(a, b) * flip(wide(a, b), 1), {1})), whole, shapes);
    check_joined(batch, false);
  }
}

}  // namespace
}  // namespace ingot::test
