#include <array>
#include <cmath>
#include <numbers>

#include "codegen/passes/functions.hpp"

namespace ingot::codegen::functions {
namespace {

using ir::Op;

struct Format {
  int fraction_bits;
  int bias;
  double ln2_high, ln2_low;  ///< the first is short, so its product with an exponent is exact
  double exp_underflow;      ///< below this, exp rounds to zero
  double exp_overflow;       ///< exp is infinite here, where x / ln 2 still rounds to bias + 1
  double saturation;         ///< past this, exp(-x) is nothing beside 1
};

Format format_of(Expression x) {
  if (x.dtype() == DType::F32) return {23, 127, 0x1.62e4p-1, 0x1.7f7d1cp-20, -104, 89, 20};
  return {52, 1023, 0x1.62e42feep-1, 0x1.a39ef35793c76p-33, -746, 710, 40};
}

// (expm1(r) - r) / r^2, for |r| <= ln 2 / 2. For F64, Taylor's series.
constexpr std::array expm1_rough{0.5000165, 0.16749628, 0.04161018};
constexpr std::array expm1_f32{0.49999997, 0.16666546, 0.04166744, 0.008366251, 0.0013870279};
constexpr auto expm1_f64 = [] {
  std::array<double, 12> terms{0.5};
  for (std::size_t i = 1; i < terms.size(); ++i) terms[i] = terms[i - 1] / static_cast<double>(i + 2);
  return terms;
}();

// (log1p(f) - f) / f^2, for 1 + f between sqrt(1/2) and sqrt(2).
constexpr std::array log1p_rough{-0.49953595, 0.3357072, -0.26991406, 0.17840593};
constexpr std::array log1p_f32{-0.49999988, 0.33333325, -0.2500161, 0.20002013, -0.1660843,
                               0.14180596,  -0.132475,  0.12914729, -0.0762317};
// Taylor's series of (2 atanh(s) - 2 s) / s^3, in s^2.
constexpr auto atanh_f64 = [] {
  std::array<double, 10> terms{};
  for (std::size_t i = 0; i < terms.size(); ++i) terms[i] = 2 / static_cast<double>(2 * i + 3);
  return terms;
}();

Expression expm1_tail(Expression r, bool rough) {
  if (r.dtype() == DType::F64) return polynomial(r, expm1_f64);
  return rough ? polynomial(r, expm1_rough) : polynomial(r, expm1_f32);
}

/// x = n ln 2 + rest
struct Reduced {
  Expression exponent;  ///< an integer whose low bits are n + offset
  Expression rest;
};

Reduced reduce(Expression x, int offset) {
  const Format format = format_of(x);
  // A sum with this has no bits for a fraction, so it rounds to an integer.
  const double rounder = std::ldexp(1.5, format.fraction_bits) + offset;
  const Expression shifted = fma(x, std::numbers::log2e, rounder);
  const Expression n = shifted - rounder;
  return {shifted.bits(), fma(n, -format.ln2_low, fma(n, -format.ln2_high, x))};
}

/// expm1(x) / 2^halvings, for an x that keeps 2^(n - halvings) normal.
Expression scaled_expm1(Expression x, int halvings, bool rough) {
  const Format format = format_of(x);
  const auto [exponent, r] = reduce(x, format.bias - halvings);
  const Expression scale = (exponent << format.fraction_bits).bitcast(x.dtype());
  const Expression small = fma(r * r, expm1_tail(r, rough), r);
  return fma(scale, small, scale - std::ldexp(1, -halvings));
}

/// log1p(f) - f
Expression log1p_tail(Expression f, bool rough) {
  if (f.dtype() == DType::F32) {
    const Expression square = f * f;
    return square * (rough ? polynomial(f, log1p_rough) : polynomial(f, log1p_f32));
  }
  const Expression s = f / (f + 2);
  const Expression square = s * s;
  return s * fma(polynomial(square, atanh_f64), square, -f);
}

/// log(x) + correction, where x is positive and finite.
Expression log_of_positive(Expression x, Expression correction, bool rough) {
  const Format format = format_of(x);
  const Expression is_subnormal = x < std::ldexp(1, 1 - format.bias);
  const Expression bits = select(is_subnormal, x * std::ldexp(1, format.fraction_bits), x).bits();
  const Expression exponent = (bits - x.like(std::numbers::sqrt2 / 2).bits()) >> format.fraction_bits;
  const Expression f = (bits - (exponent << format.fraction_bits)).bitcast(x.dtype()) - 1;
  const Expression scaled = exponent.cast(DType::I32).cast(x.dtype());
  const Expression n = select(is_subnormal, scaled - format.fraction_bits, scaled);
  const Expression low = fma(n, format.ln2_low, correction);
  return fma(n, format.ln2_high, low + log1p_tail(f, rough) + f);
}

Expression with_log_limits(Expression x, Expression logarithm) {
  const Expression unless_negative = select(x < infinity, logarithm, x);
  return select(x < 0, nan, select(x.equals(0), -infinity, unless_negative));
}

}  // namespace

Expression exp(Expression x, bool rough) {
  const Format format = format_of(x);
  const auto [exponent, r] = reduce(at_most(x, format.exp_overflow), 2 * format.bias);
  // Near the ends of the range 2^n is no normal number, so it is applied in two halves.
  const Expression first = (exponent << (format.fraction_bits - 1)) & x.like(infinity).bits();
  const Expression second = (exponent << format.fraction_bits) - first;
  const Expression small = fma(fma(expm1_tail(r, rough), r, 1), r, 1);
  const Expression half_scaled = small * first.bitcast(x.dtype());
  return select(x < format.exp_underflow, 0, half_scaled * second.bitcast(x.dtype()));
}

// The exponent is rounded, and exp of what that lost is as good as 1 plus it.
Expression exp_by_instruction(Expression x) {
  constexpr double ln2_high = static_cast<float>(std::numbers::ln2);
  const Expression exponent = x * std::numbers::log2e;
  const Expression power = x.like(2).approximate(Op::Pow, exponent);
  const Expression lost = fma(exponent, ln2_high - std::numbers::ln2, fma(exponent, -ln2_high, x));
  return select(abs(exponent) < format_of(x).bias + 1, fma(power, lost, power), power);
}

Expression expm1(Expression x, bool rough) {
  const Format format = format_of(x);
  const Expression half = scaled_expm1(at_most(at_least(x, -format.saturation), format.exp_overflow), 1, rough);
  return select(abs(x) < std::ldexp(1, -2 * format.fraction_bits), x, half + half);
}

Expression tanh(Expression x, bool rough) {
  const Expression grown = scaled_expm1(at_most(abs(x) * 2, format_of(x).saturation), 0, rough);
  return times_sign(grown / (grown + 2), x);
}

Expression log(Expression x, bool rough) { return with_log_limits(x, log_of_positive(x, x.like(-0.0), rough)); }

Expression log1p(Expression x, bool rough) {
  const Expression sum = x + 1;
  const Expression lost = x - (sum - 1);
  return select(sum.equals(1), x, with_log_limits(sum, log_of_positive(sum, lost / sum, rough)));
}

// The exponential magnifies the error of the logarithm up to a hundredfold, hence F64.
Expression pow(Expression x, Expression y) {
  const Expression logarithm = log(abs(x).cast(DType::F64), false);
  return signed_power(x, y, exp(logarithm * y.cast(DType::F64), false).cast(DType::F32));
}

Expression signed_power(Expression x, Expression y, Expression magnitude) {
  const auto is_integer = [](Expression number) { return number.apply(Op::Trunc).equals(number); };
  const Expression is_whole = is_integer(y);
  const Expression is_odd = is_whole & !is_integer(y * 0.5);
  const Expression power = select(is_odd, times_sign(magnitude, x), magnitude);
  const Expression is_complex = (x < 0) & (x > -infinity) & !is_whole;
  const Expression is_one = y.equals(0) | x.equals(1) | (x.equals(-1) & abs(y).equals(infinity));
  return select(is_one, 1, select(is_complex, nan, power));
}

}  // namespace ingot::codegen::functions
