// Activations. A memory-bound kernel has only some 20 instructions to spare for each element, so the formulas are lean.
#include <cmath>
#include <numbers>

#include "ingot/gradients.hpp"
#include "ingot/views.hpp"
#include "nn/checks.hpp"
#include "tensor/calls.hpp"
#include "tensor/composite.hpp"
#include "tensor/custom_vjp.hpp"
#include "tensor/indexing.hpp"
#include "tensor/remembered.hpp"

namespace ingot {
namespace {

using Tensors = std::vector<Tensor>;

/// sigmoid(-exponent). Where the exponential overflows, the quotient is rightly 0, but the primitives' rules would give
/// 0 * infinity for its gradient.
Tensor logistic(const Tensor& exponent) {
  const auto formula = [](const Tensor& x) {
    const Tensor one = constant(Call("sigmoid", {}), literal(1), x.dtype(), x.device());
    return one / (one + exp(x));
  };
  if (!requires_grad(exponent)) return formula(exponent);
  const auto rule = [](const Tensors& /*inputs*/, const Tensors& y, const Tensors& g) -> Tensors {
    return {g[0] * (y[0] * (y[0] - literal(1)))};
  };
  return custom_vjp([&](const Tensors& x) -> Tensors { return {formula(x[0])}; }, rule, {exponent}).front();
}

Tensor gated(const Tensor& v, const Tensor& exponent) {
  return requires_grad(exponent) ? v * logistic(exponent) : v / (literal(1) + exp(exponent));
}

// At a bound, `maximum` and `minimum` pass half the gradient on. Activations pass none, as PyTorch's do.
Tensor at_least(const Tensor& v, const Number& low) {
  return requires_grad(v) ? where(v <= low, low, v) : maximum(v, low);
}
Tensor at_most(const Tensor& v, const Number& high) {
  return requires_grad(v) ? where(v >= high, high, v) : minimum(v, high);
}

/// softplus(v) - relu(v), whose exponential cannot overflow. For derivatives, 0 must lie wholly on one side.
Tensor softplus_excess(const Tensor& v) {
  return log1p(exp(requires_grad(v) ? where(v > literal(0), -v, v) : -abs(v)));
}

/// An exponential that overflowed on the side not taken would still spoil the gradient.
Tensor exponential_unit(const Tensor& v, const Tensor& exponent, const Number& alpha) {
  const Tensor is_positive = v > literal(0);
  return where(is_positive, v, expm1(requires_grad(v) ? where(is_positive, literal(0), exponent) : exponent) * alpha);
}

Tensor leaky(const Tensor& v, const Operand& slope) { return where(v > literal(0), v, v * slope); }

/// Twice the normal distribution. With erfc, since 1 + erf cancels for negative values.
Tensor twice_normal(const Tensor& v) { return erfc(v * literal(-std::numbers::sqrt2 / 2)); }

Tensor gelu_of(const Tensor& v) {
  const auto slope = [](const Tensor& x) {
    const Tensor bell = exp(square(x) * literal(-0.5)) * literal(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
    return fma(twice_normal(x), literal(0.5), x * bell);
  };
  return with_slope(v, [](const Tensor& x) { return x * literal(0.5) * twice_normal(x); }, slope);
}

/// (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel.
Tensor gelu_tanh_of(const Tensor& v) {
  static constexpr double linear = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi, cubic = linear * 0.044715;
  static constexpr auto exponent = [](const Tensor& x) { return x * fma(square(x), literal(cubic), literal(linear)); };
  const auto slope = [](const Tensor& x) {
    const Tensor gate = logistic(exponent(x));
    return fma(fma(gate, gate, -gate) * x, fma(square(x), literal(3 * cubic), literal(linear)), gate);
  };
  return with_slope(v, [](const Tensor& x) { return gated(x, exponent(x)); }, slope);
}

Tensor hardsigmoid_of(const Tensor& v) { return relu6(v + literal(3)) * literal(1.0 / 6); }

/// A composite that users may give a rule of their own.
Tensor activation(const char* operation, const Operand& x, const auto& formula) {
  const Composite call(operation, x.line());
  const Tensor& input = call.input(x);
  return overridden(operation, call, remembered(operation, call, {&input}, {}, [&] { return formula(input); }),
                    {&input});
}

}  // namespace

Tensor relu(Operand x) {
  return activation("relu", x, [](const Tensor& v) { return at_least(v, literal(0)); });
}

Tensor relu6(Operand x) {
  return composite("relu6", x, [](const Tensor& v) { return at_most(relu(v), literal(6)); });
}

Tensor hardtanh(Operand x, double low, double high) {
  const Composite call("hardtanh", x.line());
  if (std::isunordered(low, high) || low > high) call.refuse("[{}, {}] is not a range", low, high);
  return at_most(at_least(call.input(x), low), high);
}

Tensor leaky_relu(Operand x, double negative_slope) {
  return composite("leaky_relu", x, in_f32([=](const Tensor& v) { return leaky(v, negative_slope); }));
}

Tensor prelu(Operand x, Operand negative_slopes) {
  const Composite call("prelu", x.line());
  const Tensor& input = call.input(x);
  const Tensor slopes = as_tensor(call, negative_slopes, working_type(real_type(input.dtype())), input.device());
  Shape lined_up;
  if (slopes.size() != 1) {
    check_channels(call, input);
    check_parameter(call, "slopes", negative_slopes.tensor(), input, 1);
    lined_up = with_extent(unit_shape(input.rank()), 1, slopes.size());
  }
  return in_f32([&](const Tensor& v) { return leaky(v, reshaped(call, slopes, lined_up)); })(input);
}

Tensor elu(Operand x, double alpha) {
  return composite("elu", x, in_f32([=](const Tensor& v) { return exponential_unit(v, v, alpha); }));
}

Tensor celu(Operand x, double alpha) {
  const Composite call("celu", x.line());
  if (alpha == 0) call.refuse("alpha is 0");
  return in_f32([=](const Tensor& v) { return exponential_unit(v, v * (1 / alpha), alpha); })(call.input(x));
}

Tensor selu(Operand x) {
  // From Klambauer et al., "Self-normalizing neural networks".
  constexpr double alpha = 1.6732632423543772;
  constexpr double scale = 1.0507009873554805;
  const auto formula = [](const Tensor& v) { return exponential_unit(v, v, literal(alpha)) * literal(scale); };
  return composite("selu", x, in_f32(formula));
}

Tensor sigmoid(Operand x) {
  return activation("sigmoid", x, in_f32([](const Tensor& v) { return logistic(-v); }));
}

Tensor silu(Operand x) {
  return activation("silu", x, in_f32([](const Tensor& v) { return gated(v, -v); }));
}

Tensor gelu(Operand x) { return activation("gelu", x, in_f32(gelu_of)); }
Tensor gelu_tanh(Operand x) { return activation("gelu_tanh", x, in_f32(gelu_tanh_of)); }

Tensor softplus(Operand x) {
  return activation("softplus", x,
                    in_f32([](const Tensor& v) { return at_least(v, literal(0)) + softplus_excess(v); }));
}

Tensor logsigmoid(Operand x) {
  const auto formula = [](const Tensor& v) { return at_most(v, literal(0)) - softplus_excess(-v); };
  return composite("logsigmoid", x, in_f32(formula));
}

Tensor softsign(Operand x) {
  // The divisor may be too large for an approximate Div.
  return composite("softsign", x, in_f32([](const Tensor& v) { return v / (literal(1) + abs(v)); }, Accuracy::Full));
}

Tensor mish(Operand x) {
  return composite("mish", x, in_f32([](const Tensor& v) { return v * tanh(softplus(v)); }));
}

Tensor hardsigmoid(Operand x) { return composite("hardsigmoid", x, in_f32(hardsigmoid_of)); }

Tensor hardswish(Operand x) {
  return composite("hardswish", x, in_f32([](const Tensor& v) { return v * hardsigmoid_of(v); }));
}

Tensor hardshrink(Operand x, double lambda) {
  return composite("hardshrink", x, in_f32([=](const Tensor& v) { return where(abs(v) <= lambda, literal(0), v); }));
}

Tensor softshrink(Operand x, double lambda) {
  const Composite call("softshrink", x.line());
  check_not_negative(call, "lambda", lambda);
  const auto formula = [=](const Tensor& v) {
    const Tensor moved = where(v > literal(0), v - lambda, v + lambda);
    return where(abs(v) <= lambda, literal(0), moved);
  };
  return in_f32(formula)(call.input(x));
}

Tensor tanhshrink(Operand x) {
  return composite("tanhshrink", x, in_f32([](const Tensor& v) { return v - tanh(v); }, Accuracy::Full));
}

Tensor threshold(Operand x, double limit, double value) {
  return composite("threshold", x, in_f32([=](const Tensor& v) { return where(v <= limit, value, v); }));
}

Tensor glu(Operand x, int axis) {
  return composite("glu", x, [=](const Tensor& whole) {
    const std::vector<Tensor> halves = split(whole, 2, axis);
    return in_f32([](const Tensor& v, const Tensor& gate) { return gated(v, -gate); })(halves[0], halves[1]);
  });
}

}  // namespace ingot
