// What joins a product's kernel, and what is stored in front of it.
#include <doctest/doctest.h>

#include <cmath>
#include <utility>

#include "ingot/ingot.hpp"
#include "tests/support/device.hpp"
#include "tests/support/launches.hpp"

namespace ingot::test {
namespace {

Tensor causal(const Tensor& scores) {
  const Tensor keys = arange(scores.shape()[-1]);
  return where(expand_dims(keys, 1) >= keys, scores, -INFINITY);
}

TEST_SUITE("kernels: products") {
  TEST_CASE("views and casts in front of a product, and any elementwise work behind it, take one launch") {
    const auto layer = [](const Tensors& in) {
      const Tensor weight = astype(astype(transpose(in[1]), DType::F16), DType::F32);
      const Tensor before = matmul(slice(in[0], 2, {1, 21}), weight) + in[2];
      return evaluated({before, gelu(before) * in[3]});
    };
    check_launches(1, layer, {{2, 9, 24}, {12, 20}, {12}, {2, 9, 12}});
  }

  TEST_CASE("products of one left operand share a kernel") {
    const auto gated = [](const Tensors& in) { return evaluated({silu(linear(in[0], in[1])) * linear(in[0], in[2])}); };
    check_launches(1, gated, {{18, 16}, {24, 16}, {24, 16}});
  }

  TEST_CASE("slices of a product that meet again share its kernel") {
    const auto gated = [](const Tensors& in) { return evaluated({glu(linear(in[0], in[1], in[2]))}); };
    check_launches(1, gated, {{2, 9, 16}, {24, 16}, {24}});
    const auto cell = [](const Tensors& in) {
      const Tensors gates = split(matmul(concat({in[0], in[1]}, 1), in[3]) * 0.25 + in[4], 4, 1);
      const Tensor kept = sigmoid(gates[1]) * in[2] + sigmoid(gates[0]) * tanh(gates[2]);
      return evaluated({sigmoid(gates[3]) * tanh(kept), kept});
    };
    check_launches(1, cell, {{5, 8}, {5, 12}, {5, 12}, {20, 48}, {48}});
  }

  TEST_CASE("of two products whose sum is sliced, the later takes the work on the slices") {
    const auto cell = [](const Tensors& in) {
      const Tensor first = matmul(in[0], in[2]);
      const Tensors gates = split(first + matmul(in[1], in[2]), 3, 1);
      return evaluated({gates[0] * gates[1] - gates[2]});
    };
    check_launches({.launches = 2, .temporaries = 1}, cell, {{6, 8}, {6, 8}, {8, 30}});
  }

  TEST_CASE("a product stays whole if it is asked for, or if its slices do not meet") {
    const auto asked = [](const Tensors& in) {
      const Tensor whole = matmul(in[0], in[1]);
      const Tensors halves = split(whole, 2, 1);
      return evaluated({whole, halves[0] * halves[1]});
    };
    check_launches(2, asked, {{6, 8}, {8, 20}});
    const auto apart = [](const Tensors& in) {
      const Tensors thirds = split(matmul(in[0], in[1]), 3, 1);
      return evaluated({thirds[0] * 2, thirds[1] + 1, -thirds[2]});
    };
    check_launches({.launches = 2, .temporaries = 1}, apart, {{6, 8}, {8, 30}});
  }

  TEST_CASE("a product and its slices can still be read after they were fused away") {
    const auto later = [](const Tensors& in) {
      const Tensor whole = matmul(in[0], in[1]) + 1;
      const Tensors halves = split(whole, 2, 1);
      const Tensor met = evaluated({halves[0] * halves[1]})[0];
      return evaluated({met, whole});
    };
    check_launches(2, later, {{6, 8}, {8, 20}});
  }

  TEST_CASE("a product's kernel writes its result in another order of axes") {
    const auto by_head = [](const Tensors& in) {
      return evaluated({contiguous(permute(reshape(matmul(in[0], in[1]), {2, 5, 3, 8}), {0, 2, 1, 3}) * 0.5)});
    };
    check_launches(1, by_head, {{10, 16}, {16, 24}});
    check_launches(1, [](const Tensors& in) { return evaluated({transpose(matmul(in[0], in[1])) + in[2]}); },
                   {{20, 8}, {8, 20}, {20, 20}});
  }

  TEST_CASE("large matrices whose batch is the innermost axis are turned before their product, and after it") {
    const auto by_channel = [](const Tensors& in) {
      return evaluated({contiguous(permute(matmul(permute(in[0], {2, 0, 1}), permute(in[1], {2, 1, 0})), {1, 2, 0}))});
    };
    check_launches({4, 3}, by_channel, {{32, 16, 512}, {32, 16, 512}});
    check_launches(1, by_channel, {{32, 16, 8}, {32, 16, 8}});
  }

  TEST_CASE("a chain of layers takes a launch for each product, and two buffers in turn") {
    const auto chain = [](const Tensors& in) {
      Tensor x = in[0];
      for (int layer = 0; layer < 4; ++layer) x = tanh(matmul(x, in[1]) * 0.25 + in[2]);
      return evaluated({x});
    };
    check_launches({.launches = 4, .temporaries = 1}, chain, {{16, 16}, {16, 16}, {16}});
  }

  TEST_CASE("a residual goes with the product before it, and a norm is stored for the product after it") {
    const auto block = [](const Tensors& in) {
      const Tensor result = matmul(layer_norm(in[0] + matmul(in[0], in[1])), in[1] * 0.25);
      return evaluated({result});
    };
    check_launches({.launches = 3, .temporaries = 1}, block, {{20, 16}, {16, 16}});
  }

  // Factors are positive, so that no sum loses its digits.
  TEST_CASE("on a GPU, the norm of one row joins the products that read it") {
    if (!device_is("cuda") && !is_described_as("simulated GPU"))
      return say_skipped("which GPUs do so depends on their subgroups");
    const auto gated = [](const Tensors& in) {
      const Tensor x = abs(layer_norm(in[0], in[1], in[2]));
      return evaluated({in[0] + silu(linear(x, abs(in[3]))) * linear(x, abs(in[4]))});
    };
    check_launches(1, gated, {{1, 1, 136}, {136}, {136}, {136, 136}, {136, 136}});
    const auto two_readers = [](const Tensors& in) {
      const Tensor x = abs(rms_norm(in[0]));
      return evaluated({linear(x, abs(in[1])), linear(x, abs(in[2]))});
    };
    check_launches(2, two_readers, {{1, 130}, {9, 130}, {40, 130}});
    check_launches({.launches = 3, .temporaries = 1}, two_readers, {{2, 130}, {9, 130}, {40, 130}});
    // The result must not take the buffer of the row that other workgroups still reduce.
    const auto scaled = [](const Tensors& in) {
      Tensor x = in[0] * 0.25;
      eval(x);
      x = linear(abs(in[1]) / max(abs(x)), abs(in[2])) + x;
      return evaluated({x});
    };
    check_launches({.launches = 2, .temporaries = 1}, scaled, {{1, 256}, {1, 256}, {256, 256}});
  }

  TEST_CASE("the norm of one row is stored if anything but a product's left operand needs it") {
    const auto added = [](const Tensors& in) {
      const Tensor x = abs(rms_norm(in[0]));
      return evaluated({linear(x, abs(in[1])) + x});
    };
    check_launches({.launches = 2, .temporaries = 1}, added, {{1, 130}, {130, 130}});
    const auto asked = [](const Tensors& in) {
      const Tensor x = abs(rms_norm(in[0]));
      return evaluated({linear(x, abs(in[1])), x});
    };
    check_launches(2, asked, {{1, 130}, {130, 130}});
  }

  TEST_CASE("the norm of one row of a buffer does not keep an update from overwriting that") {
    const auto updated = [](const Tensors& in) {
      Tensor buffer = in[0] * 2;
      eval(buffer);
      const Tensor normed = abs(rms_norm(slice(buffer, 0, {0, 1})));
      buffer = slice_assign(std::move(buffer), 0, {0, 1}, in[1]);
      return evaluated({linear(normed, abs(in[2])), buffer});
    };
    check_launches({.launches = 4, .temporaries = 1}, updated, {{100, 256}, {1, 256}, {40, 256}});
  }

  TEST_CASE("a result never takes the buffer of an operand that its product still reads") {
    const auto squared = [](const Tensors& in) {
      Tensor x = in[0] * 0.25;
      eval(x);
      x = matmul(x, x) + x;
      return evaluated({x});
    };
    check_launches({.launches = 2, .temporaries = 1}, squared, {{40, 40}});
  }

  TEST_CASE("attention that divides after its product takes one launch") {
    const auto late = [](const Tensors& in) {
      const Tensor scores = causal(matmul(in[0], transpose(in[1])) * 0.25);
      const Tensor powers = exp(scores - max(scores, {-1}, keepdims));
      const Tensor weighted = matmul(powers, in[2]);
      return evaluated({weighted / sum(powers, -1, keepdims)});
    };
    check_launches(1, late, {{2, 20, 8}, {2, 20, 8}, {2, 20, 12}});
  }

  TEST_CASE("attention whose weights are asked for too runs as its parts") {
    const auto with_weights = [](const Tensors& in) {
      const Tensor weights = softmax(causal(matmul(in[0], transpose(in[1])) * 0.25));
      return evaluated({weights, matmul(weights, in[2])});
    };
    check_launches(3, with_weights, {{2, 20, 8}, {2, 20, 8}, {2, 20, 12}});
  }
}

}  // namespace
}  // namespace ingot::test
