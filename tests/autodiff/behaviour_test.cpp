// What backward passes give, and what they refuse.
#include <doctest/doctest.h>

#include <cmath>
#include <thread>

#include "ingot/ingot.hpp"
#include "tests/support/device.hpp"
#include "tests/support/values.hpp"

namespace ingot::test {
namespace {

using Floats = std::vector<float>;

Tensor leaf(std::initializer_list<float> values) { return require_grad(tensor(values)); }
Floats values(const Tensor& x) { return astype(x, DType::F32).to_vector<float>(); }
Floats gradient(const Tensor& result, const Tensor& x) { return values(backward(sum(result))[x]); }
Tensor derivative(const Tensor& result, const Tensor& x) { return backward(sum(result), {.create_graph = true})[x]; }
void check_refused(std::string_view text, const std::function<void()>& action) {
  check_fails(Error::Kind::Argument, text, action);
}

Tensors squared(const Tensors& x) { return {x[0] * x[0]}; }
Vjp returning(const Tensors& gradients) {
  return [=](const Tensors& /*inputs*/, const Tensors& /*outputs*/, const Tensors& /*seeds*/) { return gradients; };
}

TEST_SUITE("gradients") {
  TEST_CASE("the sum of an empty tensor has an empty gradient") {
    fused_and_unfused([] {
      const Tensor nothing = require_grad(zeros({0, 3})), x = require_grad(ones({2, 3}));
      CHECK(backward(sum(nothing))[nothing].shape() == Shape{0, 3});
      const Gradients found = backward(sum(concat({nothing, x})));
      CHECK(found[nothing].shape() == Shape{0, 3});
      CHECK(values(found[x]) == Floats(6, 1));
      CHECK(gradient(slice(x, 0, {1, 1}), x) == Floats(6, 0));
    });
  }

  TEST_CASE("a product's gradient is the product of the others, zeros or not") {
    fused_and_unfused([] {
      const Tensor one_zero = leaf({2, 0, 3, 4}), two_zeros = leaf({2, 0, 0, 4});
      CHECK(gradient(prod(one_zero), one_zero) == Floats{0, 24, 0, 0});
      CHECK(gradient(prod(two_zeros), two_zeros) == Floats{0, 0, 0, 0});
      CHECK(gradient(cumprod(one_zero, 0), one_zero) == Floats{1, 32, 0, 0});
      CHECK(gradient(derivative(prod(one_zero), one_zero), one_zero) == Floats{12, 26, 8, 6});
    });
  }

  TEST_CASE("gradients stay finite where an intermediate overflows or vanishes") {
    const Tensor x = leaf({-1000, 1000});
    CHECK(gradient(sigmoid(x), x) == Floats{0, 0});
    for (Tensor (*function)(Operand) : {silu, gelu, gelu_tanh, softplus, mish}) {
      CHECK(gradient(function(x), x) == Floats{0, 1});
    }
    CHECK(gradient(logsumexp(x), x) == Floats{0, 1});
    const Tensor constant = leaf({3, 3}), huge = leaf({1e30F});
    CHECK(gradient(ingot::std(constant), constant) == Floats{0, 0});
    CHECK(gradient(asinh(huge), huge)[0] * 1e30 == doctest::Approx(1));
  }

  TEST_CASE("derivatives can be differentiated again") {
    const Tensor x = leaf({-1, 0, 2});
    const Tensor first = derivative(x * x * x * x, x), second = derivative(first, x);
    CHECK(values(first) == Floats{-4, 0, 32});
    CHECK(values(second) == Floats{12, 0, 48});
    CHECK(gradient(second, x) == Floats{-24, 0, 48});
    CHECK_FALSE(requires_grad(backward(sum(x * x))[x]));
  }

  TEST_CASE("a gradient that depends on nothing has a derivative of zero") {
    const auto again = [](const Tensor& result, const Tensor& x) {
      return values(grad(sum(derivative(result, x)), {{"x", x}}).at("x"));
    };
    const Tensor x = leaf({1, -2}), weight = require_grad(ones({3, 2, 1}));
    CHECK(again(relu(x), x) == Floats{0, 0});
    CHECK(again(square(conv(zeros({0, 2, 5}), weight)), weight) == Floats(6, 0));
  }

  TEST_CASE("second derivatives are right at ties and zeros") {
    const Tensor x = leaf({0, 1}), zeros = leaf({0, 0}), base = leaf({2}), exponent = leaf({0});
    CHECK(gradient(derivative(logaddexp(x, 0), x), x)[0] == doctest::Approx(0.25));
    const Floats curvatures = gradient(derivative(hypot(x, 1), x), x);
    CHECK(curvatures[0] == doctest::Approx(1));
    CHECK(curvatures[1] == doctest::Approx(std::pow(2, -1.5)));
    CHECK(gradient(slice(derivative(cumprod(zeros, 0), zeros), 0, {1, 2}), zeros) == Floats{1, 0});
    CHECK(gradient(derivative(pow(base, exponent), base), exponent)[0] == doctest::Approx(0.5));
    const Tensor tiny = leaf({1e-20F});
    CHECK(gradient(derivative(pow(tiny, exponent), tiny), tiny) == Floats{0});
  }

  TEST_CASE("the gradient of a function of a dot product") {
    const Tensor x = leaf({1, 2});
    CHECK(gradient(square(matmul(x, tensor({3.F, 4.F}))), x) == Floats{66, 88});
    CHECK(gradient(sin(matmul(x, tensor({3.F, 4.F}))), x)[1] == doctest::Approx(4 * std::cos(11.0)));
  }

  TEST_CASE("functions that are computed in two halves have their curvature at 0") {
    const Tensor x = leaf({0});
    const auto curvature = [&](const Tensor& result) { return gradient(derivative(result, x), x)[0]; };
    CHECK(curvature(cosh(x)) == doctest::Approx(1));
    CHECK(curvature(softplus(x)) == doctest::Approx(0.25));
    CHECK(curvature(logsigmoid(x)) == doctest::Approx(-0.25));
    CHECK(curvature(binary_cross_entropy_with_logits(x, 1)) == doctest::Approx(0.25));
  }

  TEST_CASE("a gradient passes through casts between floats, and has its leaf's type") {
    for (const DType from : {DType::F16, DType::BF16, DType::F32}) {
      for (const DType through : {DType::F16, DType::BF16, DType::F32}) {
        const Tensor x = require_grad(astype(tensor({1.5F, -2.0F}), from));
        const Tensor found = backward(sum(square(astype(x, through))))[x];
        CHECK(found.dtype() == from);
        CHECK(values(found) == Floats{3, -4});
      }
    }
    const Tensor x = leaf({1.5, -2});
    CHECK(gradient(x * astype(x, DType::I32), x) == Floats{1, -2});
  }

  TEST_CASE("a gradient comes back to its leaf's device") {
    const Tensor here = leaf({1, 2}), there = require_grad(to(tensor({3.0F, 4.0F}), "host"));
    const Gradients found = backward(sum(to(here * to(there, here.device()), "host")));
    CHECK(found[here].device() == here.device());
    CHECK(found[there].device() == there.device());
    CHECK(values(found[here]) == Floats{3, 4});
    CHECK(values(found[there]) == Floats{1, 2});
  }

  TEST_CASE("detach and require_grad cut the history, and grad gives zeros for an unused leaf") {
    const Tensor x = leaf({1, 2}), unused = leaf({5});
    CHECK(gradient(x * detach(x), x) == Floats{1, 2});
    CHECK_FALSE(backward(sum(require_grad(x * x))).find(x).has_value());
    const NamedTensors found = grad(x * x, {{"x", x}, {"unused", unused}}, {.seed = tensor({1.0F, 10.0F})});
    CHECK(values(found.at("x")) == Floats{2, 40});
    CHECK(values(found.at("unused")) == Floats{0});
  }

  TEST_CASE("an update leaves alone the value that the tape needs") {
    const Tensor x = leaf({1, 2, 3});
    Tensor y = contiguous(x * 2);
    const Tensor loss = sum(y * y);
    y = slice_assign(std::move(y), 0, {0, 2}, 0);
    eval(y);
    CHECK(gradient(loss + sum(y), x) == Floats{8, 16, 26});
  }

  TEST_CASE("custom_vjp uses its rule, with zeros for an unused output") {
    const Tensor x = leaf({0.25, 1.75}), y = leaf({1, 1});
    const auto function = [](const Tensors& in) { return Tensors{round(in[0]), in[0] + in[1]}; };
    const auto rule = [](const Tensors& in, const Tensors& out, const Tensors& g) {
      return Tensors{g[0] * (in[0] + out[0]) + g[1], Tensor()};
    };
    const Gradients found = backward(sum(custom_vjp(function, rule, {x, y})[0] * 4));
    CHECK(values(found[x]) == Floats{1, 15});
    CHECK_FALSE(found.find(y).has_value());
  }

  TEST_CASE("a custom rule that does not fit its inputs is refused") {
    const Tensor x = leaf({1, 2});
    check_refused("0 gradients for 1 inputs", [&] { gradient(custom_vjp(squared, returning({}), {x})[0], x); });
    check_refused("returned f32[3]", [&] { gradient(custom_vjp(squared, returning({ones(3)}), {x})[0], x); });
    check_refused("the rule is empty", [&] { custom_vjp(squared, {}, {x}); });
  }

  TEST_CASE("dropout under a checkpoint has the same mask both times") {
    fused_and_unfused([] {
      const Function drop = [](const Tensors& in) { return Tensors{dropout(in[0], 0.5)}; };
      const Function nested = [&](const Tensors& in) { return drop(checkpoint(drop, drop(in))); };
      const Tensor x = require_grad(ones(200));
      for (const Function& function : {drop, nested}) {
        const Tensor y = checkpoint(function, {x})[0];
        const Floats mask = values(y);
        CHECK(values(drop({x})[0]) != mask);
        CHECK(gradient(y, x) == mask);
      }
    });
  }

  TEST_CASE("nested checkpoints give gradients to what they capture, and have second derivatives") {
    const Tensor x = leaf({1, 2}), weight = leaf({3, -1});
    const Tensor doubled = weight * 2;
    const Function inner = [&](const Tensors& in) { return Tensors{in[0] * in[0] * weight}; };
    const Function outer = [&](const Tensors& in) { return Tensors{checkpoint(inner, in)[0] * doubled}; };
    // 2 x^2 weight^2
    const Gradients found = backward(sum(checkpoint(outer, {x})[0]), {.create_graph = true});
    CHECK(values(found[x]) == Floats{36, 8});
    CHECK(values(found[weight]) == Floats{12, -16});
    CHECK(gradient(found[x], weight) == Floats{24, -16});
  }

  TEST_CASE("each thread has its own mode, and scopes nest") {
    const Tensor x = leaf({1, 2});
    {
      const GradScope off(GradMode::Off);
      Floats from_thread;
      std::thread([&] { from_thread = gradient(x * x, x); }).join();
      CHECK(from_thread == Floats{2, 4});
      {
        const GradScope on(GradMode::On);
        CHECK(requires_grad(x * x));
      }
      CHECK_FALSE(requires_grad(x * x));
    }
    CHECK(grad_mode() == GradMode::On);
  }

  TEST_CASE("a backward pass that cannot run says why") {
    const Tensor x = leaf({1, 2}), unused = leaf({1});
    check_refused("has no history", [&] { backward(sum(detach(x))); });
    check_refused("f32[2] is not a scalar", [&] { backward(x * x); });
    check_refused("does not have the shape", [&] { backward(x * x, {.seed = ones(3)}); });
    check_refused("only floats have gradients", [&] { require_grad(arange(3)); });
    check_refused("does not depend on it", [&] { backward(sum(x))[unused]; });
    check_refused("is not a leaf", [&] { backward(sum(x))[x * x]; });

    const Tensor loss = sum(x * x);
    CHECK(values(backward(loss, {.keep_graph = true})[x]) == Floats{2, 4});
    CHECK(values(backward(loss)[x]) == Floats{2, 4});
    check_refused("pass keep_graph", [&] { backward(loss); });
  }

  TEST_CASE("forward passes with no backward pass keep memory flat") {
    fused_and_unfused([] {
      const Tensor weight = require_grad(stored({8, 16}));
      const Counter counter;
      for (int i = 0; i < 50; ++i) eval(sum(tanh(softmax(weight) * weight)));
      CHECK(counter.bytes_in_use() == 0);
    });
  }

  TEST_CASE("a tape of 300,000 steps is walked or dropped without overflowing the stack") {
    if (!device_is("host")) return say_skipped("the tape is the same on every device");
    const Tensor x = leaf({1});
    const auto long_chain = [&] {
      Tensor y = x;
      for (int i = 0; i < 300'000; ++i) y = y + x;
      return y;
    };
    const Counter counter;
    CHECK(values(long_chain()) == Floats{300'001});
    CHECK(counter.bytes_in_use() == 0);
    CHECK(gradient(long_chain(), x) == Floats{300'001});
  }

  TEST_CASE("10,000 training steps keep memory flat, and plan and compile nothing once warm") {
    const int steps = device_is("cpu") || device_is("cuda") || device_is("host") ? 10'000 : 300;
    const Tensor x = stored({8, 3}), truth = stored({3}, DType::F32, 1);
    const Tensor targets = contiguous(sum(x * truth, -1) + 0.5);
    NamedTensors parameters{{"weight", require_grad(zeros(3))}, {"bias", require_grad(zeros(1))}};
    AdamW optimizer({.learning_rate = 0.05, .weight_decay = 0});
    const auto train = [&](int count) {
      for (int i = 0; i < count; ++i) {
        NamedTensors gradients =
            grad(mse_loss(sum(x * parameters["weight"], -1) + parameters["bias"], targets), parameters);
        optimizer.options.learning_rate *= 0.999;
        parameters = optimizer.step(std::move(parameters), std::move(gradients));
      }
    };
    train(5);
    const Counter counter;
    train(steps);
    CHECK(counter.bytes_in_use() == 0);
    CHECK(counter.plans() == 0);
    CHECK(counter.compiles() == 0);
    CHECK(parameters["bias"].item<double>() == doctest::Approx(0.5).epsilon(0.01));
  }
}

}  // namespace
}  // namespace ingot::test
