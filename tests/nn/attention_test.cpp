// What the table of operations cannot say of attention: its edges, its refusals and its costs.
#include <doctest/doctest.h>

#include <ingot/ingot.hpp>
#include <limits>

#include "tests/support/fresh_device.hpp"
#include "tests/support/sample.hpp"
#include "tests/support/values.hpp"
#include "tests/tensor/refusals.hpp"

namespace ingot::test {
namespace {

using enum DType;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The result, then the gradients of q, k and v.
Tensors trained(const Tensors& in, const AttentionOptions& options) {
  const Tensors leaves{require_grad(in[0]), require_grad(in[1]), require_grad(in[2])};
  const Tensor result = attention(leaves[0], leaves[1], leaves[2], options);
  const Gradients gradients = backward(result, {.seed = in[3]});
  Tensors outputs{result, gradients[leaves[0]], gradients[leaves[1]], gradients[leaves[2]]};
  eval(outputs);
  return outputs;
}

Tensors stored_alike(int count, const Shape& shape, DType dtype) {
  Tensors tensors;
  for (int seed = 0; seed < count; ++seed) tensors.push_back(stored(shape, dtype, seed));
  return tensors;
}

bool is_zero(const Tensor& x) { return all(to(x, "host") == 0).item<bool>(); }

}  // namespace

TEST_SUITE("attention") {
  TEST_CASE("a row that a mask hides gives zeros, and adds nothing to any gradient") {
    const Tensors in = stored_alike(4, {1, 2, 5, 32}, device_is("cuda") ? BF16 : F32);
    const Tensor is_shown = contiguous(reshape(arange(5) != 3, {5, 1}));
    // Only the hidden row has a gradient to pass on.
    const Tensor seed = contiguous(where(is_shown, 0, in[3]));
    for (const Tensor& mask : {is_shown, contiguous(where(is_shown, 0.0, -infinity))}) {
      const Tensors out = trained({in[0], in[1], in[2], seed}, {.mask = mask});
      const Tensor result = to(out[0], "host");
      CHECK(is_zero(slice(result, 2, {3, 4})));
      CHECK(all(isfinite(result)).item<bool>());
      CHECK_FALSE(is_zero(result));
      for (int i = 1; i < 4; ++i) CHECK(is_zero(out[i]));
    }
  }

  TEST_CASE("scores far beyond the range of exp choose the best key") {
    const Tensor q = tensor({{300.0F, 0.0F}, {-300.0F, 0.0F}}), k = tensor({{1.0F, 0.0F}, {2.0F, 0.0F}});
    CHECK(attention(q, k, tensor({{5.0F}, {7.0F}}), {.scale = 1}).to_vector<float>() == std::vector<float>{7, 5});
  }

  TEST_CASE("any size may be 0, and a length may be 1") {
    const DeviceScope scope("host");
    const auto run = [](const Shape& q, const Shape& k, std::int64_t width) {
      Shape v = k, result = q;
      v[-1] = result[-1] = width;
      const Tensors out = trained({ones(q), ones(k), ones(v), ones(result)}, {.causal = true});
      CHECK(out[0].shape() == result);
      CHECK(is_zero(out[1]));
      CHECK(is_zero(out[2]));
      return std::pair(sum(out[0]).item<int>(), sum(out[3]).item<int>());
    };
    CHECK(run({2, 3, 4}, {2, 0, 4}, 5) == std::pair(0, 0));
    CHECK(run({2, 0, 4}, {1, 3, 4}, 5) == std::pair(0, 0));
    CHECK(run({0, 3, 4}, {0, 3, 4}, 5) == std::pair(0, 0));
    CHECK(run({2, 3, 4}, {2, 3, 4}, 0) == std::pair(0, 0));
    CHECK(run({2, 2, 0}, {1, 2, 0}, 5) == std::pair(20, 20));
    CHECK(run({2, 3, 4}, {2, 1, 4}, 5) == std::pair(10, 10));
    CHECK(run({4, 1, 4}, {2, 1, 4}, 5) == std::pair(20, 20));
  }

  TEST_CASE("between the passes, nothing is kept but the result and a number for each query") {
    constexpr std::int64_t length = 128, width = 32;
    const Tensors in = stored_alike(3, {length, width}, F32);
    const Counter counter;
    const Tensor result = attention(require_grad(in[0]), in[1], in[2], {.causal = true});
    eval(result);
    CHECK(counter.bytes_in_use() == 4 * length * (width + 1));
  }

  TEST_CASE("bad arguments are refused") {
    const Tensor x = zeros({2, 4, 5, 8});
    CHECK_REFUSED(
        "attention: all three must be [..., length, width], of one rank: q is f32[8], k is f32[8], v is f32[8]",
        attention(zeros(8), zeros(8), zeros(8)));
    const auto refuses = [&](const char* text, const Tensor& k, const Tensor& v, const AttentionOptions& options = {}) {
      check_fails(Error::Kind::Argument, text, [&] { attention(x, k, v, options); });
    };
    refuses("of one rank", zeros({4, 5, 8}), x);
    refuses("the widths of queries and keys differ", zeros({2, 4, 5, 7}), x);
    refuses("keys and values differ before the width", x, zeros({2, 4, 6, 8}));
    refuses("the batch axes differ", zeros({3, 4, 5, 8}), zeros({3, 4, 5, 8}));
    refuses("heads are no multiple of the keys'", zeros({2, 3, 5, 8}), zeros({2, 3, 5, 8}));
    refuses("heads are no multiple of the keys'", zeros({2, 0, 5, 8}), zeros({2, 0, 5, 8}));
    refuses("one float type", x, astype(x, BF16));
    refuses("the tensor holds nothing", x, x, {.mask = Tensor()});
    refuses("the mask i64[5] is neither bool nor a float", x, x, {.mask = arange(5)});
    refuses("the mask f32[5, 6] does not broadcast to the scores [2, 4, 5, 5]", x, x, {.mask = zeros({5, 6})});
    refuses("the scale inf is not finite", x, x, {.scale = infinity});
    refuses("the soft cap 0 is not a positive number", x, x, {.softcap = 0});
  }
}

}  // namespace ingot::test
