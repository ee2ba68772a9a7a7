#include <numbers>

#include "autodiff/rules.hpp"

namespace ingot::autodiff {
namespace {

using ir::Op;

const Number zero = literal(0), one = literal(1);

// Equal operands share the gradient.
Tensor through_choice(const Tensor& g, const Tensor& loses, const Tensor& ties) {
  return where(loses, zero, where(ties, g * literal(0.5), g));
}

// At 0^0 and 0^y the power does not change, though the general formulas give NaN there.
Tensor through_power(int number, const Tensor& g, const Tensor& x, const Tensor& y) {
  if (number == 0) {
    const Tensor lower = pow(x, where(y == zero, one, y - one));
    if (!requires_grad(y) || grad_mode() == GradMode::Off) return g * y * lower;
    // At y = 0 this is still the slope along y, but its own along x would overflow.
    const Tensor inverse = one / detach(x);
    return g * y * where(y == zero && isfinite(inverse), inverse, lower);
  }
  const Tensor base = where(x == zero && y >= zero, one, x);
  return g * pow(base, y) * log(base);
}

// The origin gets no gradient, rather than 0 / 0.
Tensor through_angle(int number, const Tensor& g, const Tensor& y, const Tensor& x) {
  const Tensor squared_length = fma(y, y, x * x);
  return g * (number == 0 ? x : -y) / where(squared_length == zero, one, squared_length);
}

Tensor through_unary(const Step& step, const Tensor& g) {
  const Tensor x = step.operand(0), y = step.result();
  switch (step.primitive().op) {
    case Op::Neg: return -g;
    case Op::Abs: return g * sign(x);
    case Op::Sqrt: return g * literal(0.5) / y;
    case Op::Rsqrt: return g * y * (y * y * literal(-0.5));
    case Op::Exp: return g * y;
    case Op::Expm1: return g * exp(x);
    case Op::Log: return g / x;
    case Op::Log1p: return g / (x + one);
    case Op::Sin: return g * cos(x);
    case Op::Cos: return g * -sin(x);
    case Op::Tanh: return g * fma(-y, y, one);
    case Op::Erf: return g * exp(-square(x)) * literal(2 * std::numbers::inv_sqrtpi);
    case Op::Erfc: return g * exp(-square(x)) * literal(-2 * std::numbers::inv_sqrtpi);
    case Op::Cast: return astype(g, step.like(0).dtype);
    case Op::Floor:
    case Op::Ceil:
    case Op::Trunc:
    case Op::Round: return filled(step.call(), g.shape(), zero, g.dtype(), g.device());
    default: step.fail_without_rule();
  }
}

// In the result's shape.
Tensor through(const Step& step, int number, const Tensor& g) {
  if (step.primitive().arity() == 1) return through_unary(step, g);
  const Tensor a = step.operand(0), b = step.operand(1);
  const Tensor &own = number == 0 ? a : b, &other = number == 0 ? b : a;
  switch (step.primitive().op) {
    case Op::Add: return g;
    case Op::Sub: return number == 0 ? g : -g;
    case Op::Mul: return g * other;
    case Op::Fma: return number == 2 ? g : g * other;
    case Op::Div: return number == 0 ? g / b : -(g * step.result()) / b;
    case Op::Fmod: return number == 0 ? g : g * -trunc(a / b);
    case Op::Min: return through_choice(g, own > other, a == b);
    case Op::Max: return through_choice(g, own < other, a == b);
    case Op::Pow: return through_power(number, g, a, b);
    case Op::Atan2: return through_angle(number, g, a, b);
    case Op::Select: return number == 1 ? where(a, g, zero) : where(a, zero, g);
    default: step.fail_without_rule();
  }
}

}  // namespace

Tensor scalar_gradient(const Step& step, int number, const Tensor& g) {
  return unbroadcast(through(step, number, g), step.like(number).shape);
}

}  // namespace ingot::autodiff
