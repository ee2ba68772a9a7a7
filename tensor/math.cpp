// Real functions. Each formula avoids the cancellation and the early overflow of the one in the textbook.
#include <limits>
#include <numbers>

#include "tensor/composite.hpp"
#include "tensor/custom_vjp.hpp"
#include "tensor/float_bits.hpp"

namespace ingot {
namespace {

using ir::Op;
using std::numbers::ln2;

/// From here on, x^2 + 1 rounds to x^2 even in F64. The square is still far from overflowing F32.
constexpr double huge = 0x1p28;

Tensor real(const Elementwise& call, Op op) { return call.apply(op, real_type(call.type())); }

using Formula = Tensor (*)(const Tensor&);

auto with_derivative(Formula formula, Formula derivative) {
  return [=](const Tensor& v) { return with_slope(v, formula, derivative); };
}

/// sqrt(1 - v^2)
Tensor other_leg(const Tensor& v) { return sqrt(fma(-v, v, literal(1))); }

/// e^v / 2, which is finite a little further than e^v.
Tensor half_exp(const Tensor& v) {
  const Tensor root = exp(v * literal(0.5));
  return root * literal(0.5) * root;
}

Tensor sinh_of(const Tensor& v) {
  const Tensor size = abs(v);
  const Tensor grown = expm1(size);
  const Tensor near_zero = (grown + grown / (grown + literal(1))) * literal(0.5);
  // Past this, e^-v no longer counts even in F64.
  constexpr double one_sided = 22;
  const Tensor far = half_exp(size);
  return copysign(where(size < literal(one_sided), near_zero, far), v);
}

Tensor cosh_of(const Tensor& v) {
  const Tensor half = half_exp(abs(v));
  return half + literal(0.25) / half;
}

/// log(1 + excess), or log(2 v) where `v` is so large that the two agree and the excess may have overflowed.
Tensor log_of_sum(const Tensor& v, const Tensor& excess) {
  const Tensor is_huge = v > literal(huge);
  const Tensor logarithm = log1p(where(is_huge, v - literal(1), excess));
  return where(is_huge, logarithm + literal(ln2), logarithm);
}

Tensor asinh_of(const Tensor& v) {
  const Tensor size = abs(v);
  const Tensor ratio = size / (literal(1) + sqrt(fma(size, size, literal(1))));
  return copysign(log_of_sum(size, fma(size, ratio, size)), v);
}

Tensor acosh_of(const Tensor& v) {
  const Tensor above_one = v - literal(1);
  const Tensor root = sqrt(above_one);
  return log_of_sum(v, fma(root, sqrt(v + literal(1)), above_one));
}

Tensor atanh_of(const Tensor& v) {
  const Tensor size = abs(v);
  const Tensor ratio = size / (literal(1) - size);
  return copysign(log1p(ratio + ratio) * literal(0.5), v);
}

/// Exact for powers of two, so that `floor(log2(x))` can be relied on there.
Tensor log2_of(const Tensor& v) {
  const Tensor logarithm = log(v) * literal(std::numbers::log2e);
  const Tensor whole = round(logarithm);
  const std::uint64_t fraction_mask = (std::uint64_t{1} << fraction_bits(v.dtype())) - 1;
  return where((bits_of(v) & literal(fraction_mask)) == literal(0), whole, logarithm);
}

Tensor hypot_of(const Tensor& a, const Tensor& b) {
  const Tensor x = abs(a);
  const Tensor y = abs(b);
  // Choosing, unlike a maximum, leaves the formula smooth where the two are equal. So does the ratio's sign at 0.
  const Tensor larger = where(x < y, y, x);
  const Tensor ratio = where(x < y, a, b) / larger;
  const Tensor scaled = larger * sqrt(fma(ratio, ratio, literal(1)));
  const Tensor length = where(larger == literal(0), x + y, scaled);
  // An infinity wins even over NaN.
  return where(isinf(x) | isinf(y), literal(std::numeric_limits<double>::infinity()), length);
}

Tensor logaddexp_of(const Tensor& a, const Tensor& b) {
  const Tensor larger = where(a < b, b, a), smaller = where(a < b, a, b);
  // Equal infinities are no distance apart, though their difference is NaN.
  return larger + log1p(exp(where(a == b && isinf(a), literal(0), smaller - larger)));
}

Tensor log2_slope(const Tensor& v) { return literal(std::numbers::log2e) / v; }
Tensor sinh_slope(const Tensor& v) { return cosh(v); }
Tensor cosh_slope(const Tensor& v) { return sinh(v); }
Tensor asinh_slope(const Tensor& v) { return literal(1) / hypot(v, literal(1)); }
Tensor atanh_slope(const Tensor& v) { return literal(1) / fma(-v, v, literal(1)); }

}  // namespace

Tensor sqrt(Operand x) { return real({"sqrt", x}, Op::Sqrt); }
Tensor rsqrt(Operand x) { return real({"rsqrt", x}, Op::Rsqrt); }
Tensor exp(Operand x) { return real({"exp", x}, Op::Exp); }
Tensor expm1(Operand x) { return real({"expm1", x}, Op::Expm1); }
Tensor log(Operand x) { return real({"log", x}, Op::Log); }
Tensor log1p(Operand x) { return real({"log1p", x}, Op::Log1p); }
Tensor sin(Operand x) { return real({"sin", x}, Op::Sin); }
Tensor cos(Operand x) { return real({"cos", x}, Op::Cos); }
Tensor tanh(Operand x) { return real({"tanh", x}, Op::Tanh); }
Tensor erf(Operand x) { return real({"erf", x}, Op::Erf); }
Tensor erfc(Operand x) { return real({"erfc", x}, Op::Erfc); }
Tensor atan2(Operand y, Operand x) { return real({"atan2", y, x}, Op::Atan2); }

Tensor reciprocal(Operand x) {
  return composite("reciprocal", x, [](const Tensor& v) { return literal(1) / v; });
}

Tensor log10(Operand x) {
  return composite("log10", x, in_f32([](const Tensor& v) { return log(v) * literal(std::numbers::log10e); }));
}

Tensor tan(Operand x) {
  return composite("tan", x, in_f32([](const Tensor& v) { return sin(v) / cos(v); }));
}

Tensor asin(Operand x) {
  return composite("asin", x, in_f32([](const Tensor& v) { return atan2(v, other_leg(v)); }));
}

Tensor acos(Operand x) {
  return composite("acos", x, in_f32([](const Tensor& v) { return atan2(other_leg(v), v); }));
}

Tensor atan(Operand x) {
  return composite("atan", x, in_f32([](const Tensor& v) { return atan2(v, literal(1)); }));
}

Tensor log2(Operand x) { return composite("log2", x, in_f32(with_derivative(log2_of, log2_slope))); }
Tensor sinh(Operand x) { return composite("sinh", x, in_f32(with_derivative(sinh_of, sinh_slope))); }
Tensor cosh(Operand x) { return composite("cosh", x, in_f32(with_derivative(cosh_of, cosh_slope))); }
Tensor asinh(Operand x) { return composite("asinh", x, in_f32(with_derivative(asinh_of, asinh_slope))); }
Tensor acosh(Operand x) { return composite("acosh", x, in_f32(acosh_of)); }
// These two may divide by the largest or the smallest numbers, which an approximate Div does not take.
Tensor atanh(Operand x) {
  return composite("atanh", x, in_f32(with_derivative(atanh_of, atanh_slope), Accuracy::Full));
}
Tensor hypot(Operand a, Operand b) { return composite("hypot", a, b, in_f32(hypot_of, Accuracy::Full)); }
// Its two terms cancel where the result is near 0, which would magnify an approximation.
Tensor logaddexp(Operand a, Operand b) { return composite("logaddexp", a, b, in_f32(logaddexp_of, Accuracy::Full)); }

}  // namespace ingot
