// Stencils, depthwise convolutions and reductions over pairs, whose neighbouring results share what they read.
#include <doctest/doctest.h>

#include "ingot/ingot.hpp"
#include "ir/types.hpp"
#include "tests/schedules/variants.hpp"
#include "tests/support/capabilities.hpp"

namespace ingot::test {
namespace {

using enum DType;

/// A batch that is large enough for patches on this GPU.
std::int64_t filling_batch() {
  const ir::Target* gpu = gpu_target();
  if (gpu == nullptr) return 1;
  return ir::ceil_div(gpu->processors, 4);
}

Tensor depthwise(const Tensor& x, const Tensor& weight, std::int64_t stride = 1) {
  return conv(x, weight,
              {.stride = stride, .padding = weight.shape()[-1] / 2, .groups = static_cast<int>(x.shape()[1])});
}

Tensor depthwise_channels_last(const Tensor& x, const Tensor& weight) {
  return moveaxis(depthwise(moveaxis(x, -1, 1), weight), 1, -1);
}

Tensors depthwise_gradients(const Tensors& in) {
  const Tensor x = require_grad(in[0]), weight = require_grad(in[1]);
  const Gradients gradients = backward(sum(square(depthwise(x, weight))));
  return {gradients[x], gradients[weight]};
}

Tensor laplacian(const Tensor& x) {
  const auto shifted = [&](std::int64_t down, std::int64_t across) {
    return slice(x, {{down, x.shape()[0] - 2 + down}, {across, x.shape()[1] - 2 + across}});
  };
  return shifted(0, 1) + shifted(2, 1) + shifted(1, 0) + shifted(1, 2) - 4 * shifted(1, 1);
}

TEST_SUITE("kernels: schedules") {
  TEST_CASE("every variant of patches over windows") {
    const std::int64_t n = filling_batch();
    Batch batch;
    batch.add(OF(relu(depthwise(a, b))), {BF16}, {{2 * n, 16, 32, 32}, {16, 1, 3, 3}});
    batch.add(OF(depthwise(a, b, 2)), {F32}, {{n, 96, 14, 14}, {96, 1, 5, 5}});
    batch.add(OF(depthwise(a, b)), {F32}, {{n, 32, 130}, {32, 1, 4}});
    batch.add(OF(depthwise_channels_last(a, b)), {F16}, {{n, 12, 12, 120}, {120, 1, 3, 3}});
    batch.add({"depthwise_gradients", depthwise_gradients}, {F32}, {{n, 24, 32, 24}, {24, 1, 3, 3}});
    batch.add(OF(max_pool(a, 3, {.stride = 2, .padding = 1})), {F16, Values::Spiked}, {{n, 32, 32, 32}});
    batch.add(OF(max_pool(require_grad(a), 2), avg_pool(a, 2)), {F32}, {{n, 16, 32, 48}});
    batch.add(OF(max_pool(require_grad(a), 5, {.stride = 1, .padding = 2})), {BF16}, {{n, 8, 16, 16}});
    batch.check();
    check_every_variant(batch);
  }

  TEST_CASE("patches over windows of a prime size") {
    const std::int64_t n = filling_batch();
    Batch batch;
    batch.add(OF(depthwise(a, b)), {F32}, {{n, 8, 16, 16}, {8, 1, 11, 11}});
    batch.add(OF(depthwise(a, b)), {F16}, {{n, 8, 264}, {8, 1, 31}});
    batch.add(OF(depthwise(a, b)), {F32}, {{n, 8, 264}, {8, 1, 67}});
    batch.add(OF(max_pool(a, {13, 13}, {.stride = 1, .padding = 6})), {F32, Values::Spiked}, {{n, 8, 16, 16}});
    batch.add(OF(avg_pool(a, {8, 8}, {.stride = 1, .padding = 3, .ceil = true})), {F32}, {{n, 8, 17, 15}});
    batch.check();
  }

  TEST_CASE("every variant of patches over stencils and pairs") {
    const std::int64_t n = filling_batch();
    Batch batch;
    batch.add(OF(laplacian(a), laplacian(a) > 0), {I32}, {{128 * n + 2, 134}});
    batch.add(OF(sum(abs(a - b), {2})), {F32}, {{128 * n, 1, 20}, {1, 72, 20}});
    batch.add(OF(sum(abs(a - b), {2})), {F32}, {{128 * n, 1, 3}, {1, 76, 3}});
    batch.add(OF(argmin(sum(square(a - b), {2}), 1)), {F32},
              {{134 * std::min<std::int64_t>(n, 16), 1, 2}, {1, 2072, 2}});
    batch.add(OF(argmax(a + b, 2), min(a + b, {2})), {I8}, {{99 * n, 1, 11}, {1, 35, 11}});
    batch.check();
    check_every_variant(batch);
  }

  TEST_CASE("a few elements of each pair reduce as they would anywhere else") {
    Batch batch;
    for (const Data& data : {Data{F32}, Data{I32}}) {
      batch.add(OF(sum(a * b, {2}), prod(a - b, {2}), min(a + b, {2}), max(a + b, {2})), data,
                {{40, 1, 3}, {1, 33, 3}});
    }
    batch.add(OF(1 / sum(-abs(a * b), {0})), {F32}, {{2, 40, 1}, {2, 1, 33}});
    batch.add(OF(all(a < b, {2}), any(a < b, {2})), {F32, Values::Spiked}, {{40, 1, 4}, {1, 33, 4}});
    batch.check();
  }
}

}  // namespace
}  // namespace ingot::test
