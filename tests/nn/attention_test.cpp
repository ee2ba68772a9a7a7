// What the table of operations cannot say of attention: its edges, its refusals and its costs.
#include <doctest/doctest.h>

#include <ingot/ingot.hpp>
#include <limits>
#include <map>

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

Tensor by_hand(const Tensors& in, const std::function<Tensor(const Tensor& scores, const Tensor& distance)>& change) {
  const Tensor key = arange(in[1].shape()[-2]), distance = expand_dims(key, 1) - key;
  const Tensor scores = where(distance >= 0, change(matmul(in[0], transpose(in[1])) * 0.125, distance), -infinity);
  return matmul(astype(softmax(scores), in[2].dtype()), in[2]);
}

DType usual_type(const runtime::Driver& driver) { return driver.target().kind == ir::Target::Kind::Cpu ? F32 : F16; }

bool is_zero(const Tensor& x) { return all(to(x, "host") == 0).item<bool>(); }

}  // namespace

TEST_SUITE("attention") {
  TEST_CASE("a row that a mask hides gives zeros, and adds nothing to any gradient") {
    fused_and_unfused([] {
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
    });
  }

  TEST_CASE("a row under a huge finite mask weighs its keys equally, in the backward pass too") {
    constexpr std::int64_t length = 32;
    const Tensors in = stored_alike(3, {length, 32}, device_is("cuda") ? BF16 : F32);
    const Tensor is_shown = reshape(arange(length) != 3, {length, 1});
    const Tensor seed = contiguous(where(is_shown, 0, ones_like(in[0])));
    fused_and_unfused([&] {
      for (const double fill : {-1e12, -1e30, double{std::numeric_limits<float>::lowest()}}) {
        CAPTURE(fill);
        const Tensors out = trained({in[0], in[1], in[2], seed}, {.mask = contiguous(where(is_shown, 0.0, fill))});
        CHECK(max(abs(to(out[3], "host") * length - 1)).item<float>() < 1e-5);
      }
    });
  }

  TEST_CASE("a row that is all masked gives NaN in attention by hand, as softmax does") {
    for (const auto& each : {std::pair(F32, 3), {F32, 70}, {F16, 70}}) {
      const DType dtype = each.first;
      const std::int64_t rows = each.second;
      const Tensor q = stored({rows, 32}, dtype), k = stored({40, 32}, dtype, 1);
      const Tensor is_shown = expand_dims(arange(rows), 1) >= arange(40) + 2;
      fused_and_unfused([&] {
        INFO(dtype, " with ", rows, " rows");
        const auto scores = [&] { return where(is_shown, matmul(q, transpose(k)) * 0.125, -infinity); };
        const auto check = [](const Tensor& result) {
          eval(result);
          const Tensor is_nan = isnan(to(result, "host"));
          CHECK(all(slice(is_nan, 0, {0, 2})).item<bool>());
          CHECK_FALSE(any(slice(is_nan, 0, {2})).item<bool>());
        };
        const Tensor plain = matmul(softmax(scores()), k);
        check(plain);
        // With no division by a total of zero to make the NaN.
        for (const bool divides : {false, true}) {
          Tensor result = scores();
          result = exp(result - max(result, {-1}, keepdims));
          result = divides ? matmul(result, k) / (sum(result, {-1}, keepdims) + 1e-6) : matmul(result, k);
          check(result);
        }
      });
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

TEST_SUITE("kernels here: attention's costs") {
  // The scores would take several times the memory of any other value.
  const Shape heads{1, 2, 192, 32};

  TEST_CASE("attention by hand is one launch and stores no score, whatever changes the scores") {
    const FreshDevice fresh;
    const Tensors in = stored_alike(3, heads, usual_type(fresh.driver));
    const Tensor slopes = stored({2, 1, 1});
    const std::map<std::string, std::function<Tensor(const Tensor&, const Tensor&)>> changes{
        {"causal", [](const Tensor& s, const Tensor&) { return s; }},
        {"window", [](const Tensor& s, const Tensor& distance) { return where(distance < 50, s, -infinity); }},
        {"ALiBi", [&](const Tensor& s, const Tensor& distance) { return s - abs(slopes) * distance; }},
        {"soft cap", [](const Tensor& s, const Tensor&) { return tanh(s * 0.5) * 2; }},
    };
    for (const auto& [name, change] : changes) {
      INFO(std::string(name));
      const Counter counter;
      eval(by_hand(in, change));
      CHECK(counter.launches() == 1);
      CHECK(counter.allocations() == 1);
      CHECK(counter.fallbacks() == 0);
    }
  }

  TEST_CASE("training takes memory in proportion to the length, with or without a flush between the passes") {
    for (const bool flushes : {false, true}) {
      INFO("flushes: ", flushes);
      const FreshDevice fresh;
      const Tensors in = stored_alike(4, heads, usual_type(fresh.driver));
      const std::int64_t input_bytes = fresh.device.stats().bytes_in_use;
      const Counter counter;
      const Tensors leaves{require_grad(in[0]), require_grad(in[1]), require_grad(in[2])};
      const Tensor result = attention(leaves[0], leaves[1], leaves[2], {.causal = true});
      if (flushes) eval(result);
      const Gradients gradients = backward(result, {.seed = in[3]});
      eval({result, gradients[leaves[0]], gradients[leaves[1]], gradients[leaves[2]]});
      // The forward pass, each row's delta, and three gradients; four results, and a little for each row.
      CHECK(counter.launches() <= 5);
      CHECK(fresh.device.stats().peak_bytes <= 2 * input_bytes + input_bytes / 8);
      CHECK(counter.fallbacks() == 0);
    }
  }
}

}  // namespace ingot::test
