// What the table of operations leaves out of pooling, resampling, batch norm and losses: refusals, and the gradients
// at kinks and extremes, which finite differences cannot check.
#include <cmath>
#include <limits>

#include "tests/support/capabilities.hpp"
#include "tests/support/values.hpp"
#include "tests/tensor/refusals.hpp"

namespace ingot::test {
namespace {

using enum DType;
using Floats = std::vector<float>;
constexpr float infinity = std::numeric_limits<float>::infinity();

Floats floats(const Tensor& x) { return x.to_vector<float>(); }

/// Of the sum of the function's result.
Floats gradient(const std::function<Tensor(const Tensor&)>& function, const Tensor& at) {
  const Tensor x = require_grad(at);
  return floats(backward(sum(function(x)))[x]);
}
#define GRADIENT(expression, ...) gradient([&](const Tensor& x) { return expression; }, __VA_ARGS__)

void check_near(const Floats& actual, const Floats& expected) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) CHECK(actual[i] == doctest::Approx(expected[i]));
}

TEST_SUITE("layers") {
  TEST_CASE("bad windows and grids are refused") {
    const Tensor x = zeros({1, 2, 4, 5});
    CHECK_REFUSED("max_pool: the window [5, 5] does not fit f32[1, 2, 4, 5]", max_pool(x, 5));
    CHECK_REFUSED("max_pool: the window [0] has an entry outside [1, 2^31)", max_pool(x, 0));
    CHECK_REFUSED("max_pool: [] does not name one to three spatial axes of f32[1, 2, 4, 5]", max_pool(x, {}));
    CHECK_REFUSED("max_pool: f32[1, 2, 0] has an empty spatial axis", max_pool(zeros({1, 2, 0}), 1));
    CHECK_REFUSED("avg_pool: the stride [1, 1, 1] has neither one entry nor one for each of the 2 spatial axes",
                  avg_pool(x, 2, {.stride = Dims{1, 1, 1}}));
    CHECK_REFUSED("avg_pool: the padding [2] is more than half the window [3]", avg_pool(x, 3, {.padding = 2}));
    CHECK_REFUSED("avg_pool: only max_pool takes a dilation", avg_pool(x, 2, {.dilation = 2}));
    CHECK_REFUSED("adaptive_avg_pool: the size [0] has an entry outside [1, 2^31)", adaptive_avg_pool(x, 0));
    CHECK_REFUSED("unfold: f32[4, 5] has no axis of channels", unfold(zeros({4, 5}), {2, 2}));
    CHECK_REFUSED("interpolate: f32[4, 5] is not [batch, channels] and one to three axes",
                  interpolate(zeros({4, 5}), 2));
    CHECK_REFUSED("interpolate: align_corners needs the mode Linear or Bicubic",
                  interpolate(x, 2, {.align_corners = true}));
    CHECK_REFUSED("upsample: the factor 0.1 would give axis 2 of f32[1, 2, 4, 5] the extent 0", upsample(x, 0.1));
    CHECK_REFUSED("grid_sample: the grid for f32[1, 2, 4, 5] must be [1, ..., 2], but is f32[1, 2, 4, 5]",
                  grid_sample(x, x));
  }

  TEST_CASE("bad parameters and targets are refused") {
    const Tensor x = zeros({2, 3});
    const Tensor row = zeros({3});
    const Tensor targets = tensor({0, 1});
    CHECK_REFUSED("celu: alpha is 0", celu(x, 0));
    CHECK_REFUSED("prelu: the slopes for f32[2, 3] must have the shape [3], but is f32[2]", prelu(x, zeros({2})));
    CHECK_REFUSED("batch_norm: the variance for f32[2, 3] must have the shape [3], but is f32[2, 3]",
                  batch_norm(x, row, x));
    CHECK_REFUSED("batch_norm_training: a variance needs two values for each channel, but x is f32[1, 3]",
                  batch_norm_training(zeros({1, 3}), row, row));
    CHECK_REFUSED("batch_norm_training: the momentum 2 is not in [0, 1]",
                  batch_norm_training(x, row, row, {}, {}, {.momentum = 2}));
    CHECK_REFUSED("normalize: p is 0, but must be at least 1", normalize(x, 0));
    CHECK_REFUSED("embedding: the indices must be integers, not f32[3]", embedding(row, x));
    CHECK_REFUSED("embedding: the padding index 2 is out of range for f32[2, 3]", embedding(targets, x, 2));
    CHECK_REFUSED("one_hot: there cannot be 0 classes", one_hot(targets, 0));
    CHECK_REFUSED("cross_entropy: f32[2, 0] has no classes", cross_entropy(zeros({2, 0}), targets));
    CHECK_REFUSED("cross_entropy: the label smoothing 2 is not in [0, 1]",
                  cross_entropy(x, targets, {.label_smoothing = 2}));
    CHECK_REFUSED(
        "nll_loss: the targets for f32[2, 3] must be integers of the shape [2] or floats of the shape [2, 3], but are "
        "1",
        nll_loss(x, 1));
    CHECK_REFUSED("mse_loss: the target f32[3] does not broadcast to the input f32[3, 1]",
                  mse_loss(zeros({3, 1}), row));
    CHECK_REFUSED("huber_loss: delta is -1, but must be finite and not negative", huber_loss(x, x, {}, -1));
    CHECK_REFUSED("binary_cross_entropy: the weight f32[2, 3] does not broadcast to the input f32[3]",
                  binary_cross_entropy(row, row, {.weight = x}));
  }

  TEST_CASE("a class that is negative or too large is out of range") {
    const Tensor x = zeros({2, 3});
    for (const int wrong : {-1, 3}) {
      const Tensor classes = tensor({0, wrong});
      check_fails(Error::Kind::Index, "cross_entropy", [&] { floats(cross_entropy(x, classes)); });
      check_fails(Error::Kind::Index, "embedding", [&] { floats(embedding(classes, x)); });
      check_fails(Error::Kind::Index, "one_hot", [&] { floats(one_hot(classes, 3)); });
    }
  }

  TEST_CASE("an empty batch keeps its shape") {
    const Tensor x = zeros({0, 2, 4, 5});
    CHECK(max_pool(x, 2).shape() == Shape{0, 2, 2, 2});
    CHECK(adaptive_avg_pool(x, 3).shape() == Shape{0, 2, 3, 3});
    CHECK(interpolate(x, 3, {Interpolation::Bicubic}).shape() == Shape{0, 2, 3, 3});
    CHECK(grid_sample(x, zeros({0, 3, 1, 2})).shape() == Shape{0, 2, 3, 1});
    CHECK(std::isnan(cross_entropy(zeros({0, 3}), zeros({0}, {I64})).item<float>()));
  }

  TEST_CASE("the first of equal maxima gets a window's gradient") {
    const Tensor image = tensor({{{{1.0F, 5.0F, 5.0F}, {5.0F, 5.0F, 0.0F}}}});
    CHECK(GRADIENT(max_pool(x, 2, {.stride = 1}), image) == Floats{0, 2, 0, 0, 0, 0});
    CHECK(GRADIENT(max_pool(x, 2), image) == Floats{0, 1, 0, 0, 0, 0});
    CHECK(GRADIENT(adaptive_max_pool(x, {1, 2}), image) == Floats{0, 2, 0, 0, 0, 0});
  }

  TEST_CASE("the gradient of resizing is the product with its matrix, transposed") {
    using enum Interpolation;
    const auto check = [](std::int64_t extent, const std::function<Tensor(const Tensor&)>& resize) {
      const Tensor matrix = contiguous(resize(to(reshape(eye(extent), {1, extent, extent}), "host")));
      const Tensor x = require_grad(zeros({1, 2, extent})), seed = stored({1, 2, matrix.shape()[2]});
      const Tensor found = to(backward(resize(x), {.seed = seed})[x], "host");
      CHECK(max(abs(found - matmul(to(seed, "host"), transpose(matrix)))).item<float>() < 1e-3);
    };
    for (const InterpolateOptions& options :
         {InterpolateOptions{Nearest}, {NearestExact}, {Linear}, {Linear, true}, {Bicubic}, {Bicubic, true}}) {
      for (const auto& [extent, size] : {std::pair(1, 5), {5, 1}, {6, 9}, {30, 7}, {3, 100}, {210, 490}}) {
        INFO(extent, " to ", size, " in mode ", static_cast<int>(options.mode), ", ", options.align_corners);
        check(extent, [&](const Tensor& x) { return interpolate(x, size, options); });
      }
      check(7, [&](const Tensor& x) { return upsample(x, 1.7, options); });
    }
  }

  TEST_CASE("an infinite gradient reaches only what its element was resized from") {
    const Tensor x = require_grad(zeros({1, 1, 4}));
    const Tensor seed = reshape(tensor({infinity, 0.F, 0.F, 0.F, 0.F, 1.F}), {1, 1, 6});
    CHECK(floats(backward(interpolate(x, 6), {.seed = seed})[x]) == Floats{infinity, 0, 0, 1});
  }

  TEST_CASE("activations have PyTorch's gradients at kinks, and finite ones far out") {
    CHECK(GRADIENT(relu(x), tensor({0.0F, 1.0F})) == Floats{0, 1});
    CHECK(GRADIENT(relu6(x), tensor({0.0F, 3.0F, 6.0F})) == Floats{0, 1, 0});
    CHECK(GRADIENT(hardtanh(x), tensor({-1.0F, 0.0F, 1.0F})) == Floats{0, 1, 0});
    CHECK(GRADIENT(leaky_relu(x, 0.25), tensor({0.0F})) == Floats{0.25});
    const Tensor far = tensor({-200.0F, 0.0F, 200.0F});
    check_near(GRADIENT(sigmoid(x), far), {0, 0.25, 0});
    check_near(GRADIENT(elu(x), far), {0, 1, 1});
    check_near(GRADIENT(logsigmoid(x), far), {1, 0.5, 0});
    for (const auto activation : {silu, gelu, gelu_tanh, softplus})
      check_near(GRADIENT(activation(x), far), {0, 0.5, 1});
  }

  TEST_CASE("losses have finite gradients at the ends of their ranges") {
    const Tensor sure = tensor({0.0F, 0.0F, 1.0F, 1.0F});
    const Tensor truth = tensor({0.0F, 1.0F, 0.0F, 1.0F});
    const BinaryLossOptions each{.reduction = LossReduction::None};
    CHECK(floats(binary_cross_entropy(sure, truth, each)) == Floats{0, 100, 100, 0});
    check_near(GRADIENT(binary_cross_entropy(x, truth, each), sure), {0, -1e12F, 1e12F, 0});
    check_near(GRADIENT(binary_cross_entropy_with_logits(x, truth, each), sure * 200), {0.5, -0.5, 1, 0});
    CHECK(GRADIENT(kl_div(x, truth, LossReduction::Sum), sure) == Floats{0, -1, 0, -1});
    check_near(GRADIENT(normalize(x, 2, 0, 0.5), zeros({2})), {2, 2});
    check_near(GRADIENT(cosine_similarity(x, tensor({3.0F, 4.0F}), 0, 0.5), zeros({2})), {1.2F, 1.6F});
  }

  TEST_CASE("masked classes, ignored rows and padding get no gradient") {
    const Tensor logits = tensor({{1000.0F, -infinity, 1000.0F}, {1.0F, 2.0F, 3.0F}});
    const Tensor targets = tensor({0, -100});
    check_near(floats(cross_entropy(logits, targets)), {std::log(2.0F)});
    check_near(GRADIENT(cross_entropy(x, targets), logits), {-0.5, 0, 0.5, 0, 0, 0});
    CHECK(GRADIENT(cross_entropy(x, tensor({-100, -100})), logits) == Floats(6, 0));
    CHECK(GRADIENT(embedding(tensor({2, 0, 1, 0}), x, -1), ones({3, 1})) == Floats{2, 1, 0});
  }

  TEST_CASE("batch norm moves its running statistics, with the unbiased variance and no history") {
    const Tensor x = require_grad(tensor({{1.0F, 10.0F}, {3.0F, 10.0F}}));
    const auto [output, mean, variance] = batch_norm_training(x, ones({2}), ones({2}), {}, {}, {.momentum = 0.25});
    check_near(floats(mean), {1.25, 3.25});
    check_near(floats(variance), {1.25, 0.75});
    CHECK(requires_grad(output));
    CHECK_FALSE((requires_grad(mean) || requires_grad(variance)));
  }

  TEST_CASE("cross entropy and its gradient never store F32 logits") {
    if (!generates_kernels()) return say_skipped("this device does not fuse");
    const Tensor logits = require_grad(stored({64, 1000}, BF16));
    const Tensor targets = contiguous(arange(64));
    default_device().sync();
    default_device().trim_memory();
    const std::int64_t reserved = default_device().stats().bytes_reserved;
    const Counter counter;
    const Tensor loss = cross_entropy(astype(logits, F32), targets);
    const Tensor slope = backward(loss)[logits];
    eval({loss, slope});
    CHECK(counter.launches() <= 3);  // the count of targets, the rows, and the mean
    CHECK(default_device().stats().bytes_reserved - reserved < logits.size() * std::int64_t{sizeof(float)});
  }
}

}  // namespace
}  // namespace ingot::test
