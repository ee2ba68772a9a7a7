// The table of operations has convolutions' values and gradients against NumPy and PyTorch.
#include <array>
#include <thread>

#include "tests/schedules/batch.hpp"
#include "tests/support/capabilities.hpp"
#include "tests/tensor/refusals.hpp"

namespace ingot::test {
namespace {

using enum DType;
using Integers = std::vector<std::int64_t>;

struct Line {
  std::int64_t size, stride, padding, dilation, extra;
};

std::vector<Line> all_short_lines() {
  std::vector<Line> lines;
  for (const std::int64_t size : {1, 2, 3, 4, 5}) {
    for (const std::int64_t stride : {1, 2, 3, 4}) {
      for (const std::int64_t padding : {0, 1, 2, 5}) {
        for (const std::int64_t dilation : {1, 2, 3}) {
          for (std::int64_t extra = 0; extra < std::max(stride, dilation); ++extra) {
            lines.push_back({size, stride, padding, dilation, extra});
          }
        }
      }
    }
  }
  return lines;
}

/// Element k of the weight is 100^k, so each digit pair of the result names the element of `x` that met it.
void check_transposed_by_definition(const Line& line) {
  constexpr std::int64_t count = 12;
  const auto [size, stride, padding, dilation, extra] = line;
  Integers weight{1}, expected((count - 1) * stride + (size - 1) * dilation + 1 + extra - 2 * padding);
  while (std::ssize(weight) < size) weight.push_back(weight.back() * 100);
  for (std::int64_t i = 0; i < count * size; ++i) {
    const std::int64_t at = i / size * stride + i % size * dilation - padding;
    if (at >= 0 && at < std::ssize(expected)) expected[at] += (i / size + 1) * weight[i % size];
  }
  const Tensor result = conv_transpose(reshape(arange(1, count + 1), {1, 1, count}), tensor(weight, {1, 1, size}),
                                       {stride, padding, dilation, 1, extra});
  INFO("size ", size, ", stride ", stride, ", padding ", padding, ", dilation ", dilation, ", extra ", extra);
  CHECK(result.to_vector<std::int64_t>() == expected);
}

Tensors with_gradients(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  const Tensor a = require_grad(x), b = require_grad(weight), y = conv(a, b, options);
  const Gradients gradients = backward(y, {.seed = detach(sign(y))});
  return {y, gradients[a], gradients[b]};
}

TEST_SUITE("operations") {
  TEST_CASE("a transposed convolution meets its definition at every stride, padding and dilation") {
    const DeviceScope scope("host");
    for (const Line& line : all_short_lines()) check_transposed_by_definition(line);
  }

  TEST_CASE("convolutions of ragged, unit, empty and unaligned operands agree with the host") {
    const Formula padded = OF(with_gradients(a, b, {.stride = 2, .padding = 1}));
    Batch batch;
    batch.add(padded, {BF16}, {{3, 5, 7, 9}, {17, 5, 3, 3}});
    batch.add(padded, {F32}, {{1, 1, 1}, {1, 1, 1}});
    batch.add(OF(conv(a, b, {.padding = 1})), {BF16, Values::Whole, exact, Layout::Shifted},
              {{1, 16, 6, 6}, {8, 16, 3, 3}});
    for (const auto& shapes :
         std::vector<std::vector<Shape>>{{{0, 2, 5}, {3, 2, 3}}, {{2, 0, 5}, {3, 0, 3}}, {{2, 2, 5}, {0, 2, 3}}}) {
      batch.add(padded, {F32}, shapes);
    }
    batch.add(OF(with_gradients(a, b, {.stride = 2, .groups = 8})), {F32}, {{0, 8, 9}, {8, 1, 3}});
    batch.check();
  }

  TEST_CASE("a convolution carries its batch norm, residual and ReLU, and unfolds nothing") {
    if (!generates_kernels()) return say_skipped("this device does not fuse");
    // Channels-last, as in a chain of convolutions. Any other input may be laid out first.
    const Tensor image = stored({2, 6, 6, 8}), weight = stored({8, 8, 3, 3}), line = contiguous(abs(stored({8})));
    const auto layer = [&] {
      const Tensor x = moveaxis(image, -1, 1);
      return relu(batch_norm(conv(x, weight, {.padding = 1}), line, line, line, line) + x);
    };
    eval(layer());
    const Counter counter;
    eval(layer());
    CHECK(counter.launches() == 1);
    CHECK(counter.allocations() == 1);
  }

  TEST_CASE("small groups keep to their own channels, forward and backward") {
    Batch batch;
    batch.add(OF(with_gradients(a, b, {.padding = 1, .groups = 12})), {F16, Values::Whole},
              {{2, 48, 5, 6}, {24, 4, 3, 3}});
    batch.add(OF(with_gradients(a, b, {.stride = 2, .groups = 3})), {BF16, Values::Whole}, {{2, 9, 11}, {6, 3, 4}});
    batch.add(OF(conv(a, b, {.groups = 4})), {BF16, Values::Whole}, {{2, 8, 3, 3}, {16, 2, 1, 1}});
    batch.check();
  }

  TEST_CASE("one stored weight serves convolutions with different groups") {
    const Array weights = make_array(F16, {64, 4, 3}, Values::Whole);
    const Tensor weight = upload(weights);
    for (const int groups : {16, 32}) {
      const Tensor x = upload(make_array(F16, {1, std::int64_t{4} * groups, 8}, Values::Whole));
      const Tensor expected = conv(to(x, "host"), to(weight, "host"), {.groups = groups});
      check_none(difference(download(conv(x, weight, {.groups = groups})), download(expected), exact),
                 "a reused weight");
    }
  }

  TEST_CASE("each gradient of a convolution is one product") {
    if (!generates_kernels()) return say_skipped("this device does not fuse");
    const Tensor seed = stored({2, 8, 3, 3});
    for (const bool of_weight : {false, true}) {
      const Tensor x = stored({2, 4, 6, 6}), weight = stored({8, 4, 3, 3}), leaf = require_grad(of_weight ? weight : x);
      const auto gradient = [&] {
        const Tensor y = conv(of_weight ? x : leaf, of_weight ? leaf : weight, {.stride = 2, .padding = 1});
        return backward(y, {.seed = seed})[leaf];
      };
      eval(gradient());
      const Counter counter;
      const Tensor found = gradient();
      eval(found);
      CHECK(counter.launches() == 1);
      CHECK(counter.allocations() == 1);
    }
  }

  TEST_CASE("a weight that is not stored is laid out first, if many rows meet it") {
    if (!generates_kernels()) return say_skipped("this device does not fuse");
    const Tensor x = stored({4, 48, 48, 64}), weight = stored({64, 64, 3, 3});
    const Counter counter;
    eval(moveaxis(conv(moveaxis(x, -1, 1), require_grad(weight), {.padding = 1}), 1, -1));
    CHECK(counter.launches() == 2);
    CHECK(counter.allocations() == 2);
  }

  TEST_CASE("a stored weight is repacked once, apart from pending work, and the copy dies with it") {
    const Tensor x = stored({1, 16, 3, 3});
    const Counter whole;
    Tensor weight = stored({16, 16, 2, 2});
    const std::int64_t weight_bytes = whole.bytes_in_use();
    {
      const Tensor pending = x + 1;
      const Tensor first = conv(pending, weight);
      CHECK(whole.bytes_in_use() == 2 * weight_bytes);
      const std::int64_t launches = whole.launches();
      const Tensor second = conv(pending, weight), learnt = conv(pending, require_grad(weight));
      CHECK(whole.launches() == launches);
      CHECK(first.to_vector<float>() == second.to_vector<float>());
      check_none(difference(download(first), download(learnt), {8, 16}), "with and without the copy");
    }
    weight = {};
    CHECK(whole.bytes_in_use() == 0);
  }

  TEST_CASE("threads that share a weight share one copy of it") {
    const Tensor x = upload(make_array(F32, {1, 16, 3, 3}, Values::Whole));
    const Counter counter;
    const Tensor weight = upload(make_array(F32, {16, 16, 2, 2}, Values::Whole));
    const std::int64_t weight_bytes = counter.bytes_in_use();
    std::array<std::vector<float>, 4> results;
    {
      std::vector<std::jthread> threads;
      threads.reserve(results.size());
      for (std::vector<float>& result : results)
        threads.emplace_back([&] { result = conv(x, weight).to_vector<float>(); });
    }
    CHECK(counter.bytes_in_use() == 2 * weight_bytes);
    const auto expected = conv(to(x, "host"), to(weight, "host")).to_vector<float>();
    for (const std::vector<float>& result : results) CHECK(result == expected);
  }

  TEST_CASE("bad convolutions are refused") {
    const Tensor x = ones({1, 4, 5}), weight = ones({6, 4, 3}), turned = ones({4, 6, 3});
    CHECK_REFUSED("conv: f32[4, 5] is not [batch, channels] and one to three spatial axes", conv(ones({4, 5}), weight));
    CHECK_REFUSED("conv: the weight f32[6, 4] and f32[1, 4, 5] differ in rank", conv(x, ones({6, 4})));
    CHECK_REFUSED("conv: the weight f32[6, 4, 3] does not divide into 0 groups", conv(x, weight, {.groups = 0}));
    CHECK_REFUSED("conv: the weight f32[6, 4, 3] is not [outputs, channels / 2, window...] for f32[1, 4, 5]",
                  conv(x, weight, {.groups = 2}));
    CHECK_REFUSED("conv: the window [3] does not fit f32[1, 4, 5]", conv(x, weight, {.dilation = 3}));
    CHECK_REFUSED("conv: the stride [0] has an entry outside [1, 2^31)", conv(x, weight, {.stride = 0}));
    CHECK_REFUSED("conv: the output padding [1] is only for conv_transpose", conv(x, weight, {.output_padding = 1}));
    CHECK_REFUSED("conv: it is not defined on bool: bool[1, 4, 5] and bool[6, 4, 3]", conv(x > 0, weight > 0));
    CHECK_REFUSED("conv_transpose: the weight f32[6, 4, 3] is not [channels, outputs / 1, window...] for f32[1, 4, 5]",
                  conv_transpose(x, weight));
    CHECK_REFUSED("conv_transpose: the output padding [2] is below neither the stride nor the dilation",
                  conv_transpose(x, turned, {.stride = 2, .output_padding = 2}));
    CHECK_REFUSED("conv_transpose: the padding [4] leaves nothing of f32[1, 4, 5]",
                  conv_transpose(x, turned, {.padding = 4}));
  }
}

}  // namespace
}  // namespace ingot::test
