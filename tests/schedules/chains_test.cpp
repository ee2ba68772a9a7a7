// Two narrow products with elementwise work between them, in one kernel.
#include <doctest/doctest.h>

#include "ingot/ingot.hpp"
#include "tests/codegen/kernels.hpp"
#include "tests/schedules/variants.hpp"
#include "tests/support/capabilities.hpp"
#include "tests/support/device.hpp"

namespace ingot::test {
namespace {

using enum DType;

// The sums are whole, and small enough for F16 to hold those of the first product.
constexpr Data whole{F16};

bool runs_chains() {
  const bool does = gpu_target() != nullptr && gpu_target()->has_warpgroups;
  if (!does) say_skipped("products are chained only on Hopper, and on its simulator");
  return does;
}

/// A few more rows than fill the device.
std::int64_t many() { return std::int64_t{gpu_target()->processors} * 64 + 11; }

Tensor row(const Tensor& matrix) { return slice(matrix, 0, {0, 1}); }
Tensor mlp(const Tensor& x, const Tensor& weight) { return linear(relu(matmul(x, weight) + row(weight)), weight); }

void check_plans(const Batch& batch, int chains) {
  for (const Sample& sample : batch.samples()) {
    const std::string plan = exact_plan(sample);
    CHECK_MESSAGE(occurrences(plan, "weighted sums") == chains, sample.name, "\n", plan);
  }
}

Tensor pointwise_convolutions(const Tensor& x, const Tensor& weight) {
  const Tensor up = reshape(weight, {-1, x.shape()[3], 1, 1}), down = reshape(weight, {x.shape()[3], -1, 1, 1});
  return permute(conv(relu(conv(permute(x, {0, 3, 1, 2}), up)), down), {0, 2, 3, 1}) + x;
}

Tensors trained(const Tensor& x, const Tensor& weight) {
  const Tensor leaf = require_grad(weight), result = mlp(x, leaf);
  return {result, backward(result, {.seed = sign(x)})[leaf]};
}

TEST_SUITE("kernels: schedules") {
  TEST_CASE("every variant of two narrow layers in one kernel") {
    if (!runs_chains()) return;
    Batch batch;
    batch.add(OF(a + mlp(a, b)), whole, {{many(), 24}, {24, 200}});
    batch.add(OF(mlp(a, b)), whole, {{many() / 7 + 1, 7, 5}, {5, 67}});
    batch.add(OF(linear(sign(matmul(a, b)) * matmul(a, flip(b, 0)), row(b))), whole, {{many(), 16}, {16, 72}});
    batch.add(OF(matmul(tril(matmul(a, transpose(b))), b)), whole,
              {{many() / 130 + 1, 130, 8}, {many() / 130 + 1, 130, 8}});
    batch.add(OF(pointwise_convolutions(a, b)), whole, {{many() / 15 + 1, 3, 5, 16}, {16, 64}});
    check_plans(batch, 1);
    check_every_variant(batch);
  }

  TEST_CASE("what lies between two layers is rounded as it is written") {
    if (!runs_chains()) return;
    Batch batch;
    batch.add(OF(linear(matmul(a, b) + 4096 - 4096, b)), whole, {{many(), 8}, {8, 64}});
    check_plans(batch, 1);
    check_every_variant(batch);
  }

  TEST_CASE("two narrow layers are one launch that allocates only its result") {
    if (!runs_chains()) return;
    const Tensor x = stored({many(), 32}, BF16), weight = stored({32, 128}, BF16);
    const Counter counter;
    eval(mlp(x, weight));
    CHECK(counter.launches() == 1);
    CHECK(counter.allocations() == 1);
  }

  TEST_CASE("of three layers, two share a kernel") {
    if (!runs_chains()) return;
    Batch batch;
    batch.add(OF(matmul(sign(linear(sign(matmul(a, b)), b)), b)), whole, {{many(), 64}, {64, 64}});
    check_plans(batch, 1);
    batch.check();
  }

  TEST_CASE("layers stay apart if something else needs what lies between them, or if that is narrow") {
    if (!runs_chains()) return;
    Batch batch;
    batch.add(OF(mlp(a, b), matmul(a, b)), whole, {{many(), 8}, {8, 64}});
    batch.add(OF(mlp(a, b)), whole, {{many(), 96}, {96, 64}});
    batch.add({"trained", [](const Tensors& in) { return trained(in[0], in[1]); }}, {F16, Values::Whole, {2, 1}},
              {{many(), 4}, {4, 64}});
    check_plans(batch, 0);
    batch.check();
  }
}

}  // namespace
}  // namespace ingot::test
