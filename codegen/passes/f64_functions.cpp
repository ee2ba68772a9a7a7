// The F64 functions for which a CPU has its math library. They are plain series: exact coefficients and few cases
// matter more here than speed.
#include <array>
#include <cmath>
#include <numbers>

#include "codegen/passes/functions.hpp"

namespace ingot::codegen::functions::f64 {
namespace {

using std::numbers::pi;

constexpr int fraction_bits = 52;
constexpr int exponent_bias = 1023;
constexpr std::int64_t low_half = 0xffffffff;

/// The terms `first`, `first * ratio(1)`, `first * ratio(1) * ratio(2)`, ...
template <std::size_t count>
constexpr std::array<double, count> series(long double first, auto ratio) {
  std::array<double, count> terms{};
  for (std::size_t k = 0; k < count; first *= ratio(static_cast<long double>(++k)))
    terms[k] = static_cast<double>(first);
  return terms;
}

// Each in the square of its argument: (sin r - r) / r^3, (cos r - 1) / r^2, (atan r - r) / r^3, erf(r) / r and
// (atanh r - r - r^3 / 3) / r^5.
constexpr auto sin_tail = series<8>(-1.0L / 6, [](auto k) { return -1 / ((2 * k + 2) * (2 * k + 3)); });
constexpr auto cos_tail = series<8>(-0.5L, [](auto k) { return -1 / ((2 * k + 1) * (2 * k + 2)); });
constexpr auto atan_tail = series<20>(-1.0L / 3, [](auto k) { return -(2 * k + 1) / (2 * k + 3); });
constexpr auto erf_series =
    series<13>(2 * std::numbers::inv_sqrtpi_v<long double>, [](auto k) { return (1 - 2 * k) / (k * (2 * k + 1)); });
constexpr auto atanh_tail = series<11>(0.2L, [](auto k) { return (2 * k + 3) / (2 * k + 5); });
constexpr double erf_series_end = 0.5;

/// The 192 bits of two_over_pi that start at bit `first`, the highest word first.
std::array<Expression, 3> window(Expression first) {
  const auto word = [&](std::size_t k) {
    Expression chosen = first.like(two_over_pi[k]);
    for (std::size_t skipped = 1; skipped + 3 < two_over_pi.size(); ++skipped) {
      chosen = select((first >> 6).equals(skipped), two_over_pi[skipped + k], chosen);
    }
    return chosen;
  };
  const Expression shift = first & 63;
  const auto shifted = [&](std::size_t k) {
    const Expression high = word(k) << shift;
    return high | (word(k + 1) >> (first.like(64) - shift));
  };
  return {shifted(0), shifted(1), shifted(2)};
}

/// The high word of a product of two U64.
Expression high_product(Expression a, Expression b) {
  const Expression first = (a >> 32) * (b & low_half) + (((a & low_half) * (b & low_half)) >> 32);
  const Expression second = (a & low_half) * (b >> 32) + (first & low_half);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

/// Of some quarter turns, a U64 of which only the two low bits count, and a rest of at most about pi / 4.
Expression reduced_sine(Expression quarters, Expression r) {
  const Expression square = r * r;
  const Expression even = fma(polynomial(square, sin_tail) * square, r, r);
  const Expression odd = fma(polynomial(square, cos_tail), square, 1);
  return times_sign(select((quarters & 1).equals(0), even, odd), (quarters << 62).bitcast(DType::F64));
}

/// The sine of a positive angle plus some quarter turns, by Payne and Hanek's reduction.
Expression sine(Expression angle, int more_quarters) {
  constexpr int point = 62;  // of the count of quarter turns, in fixed point
  constexpr std::int64_t leading_bit = std::int64_t{1} << fraction_bits;
  const Expression bits = angle.bitcast(DType::U64);
  const Expression significand = (bits & (leading_bit - 1)) | leading_bit;
  const auto [upper, middle, lower] = window((bits >> fraction_bits) + (point - exponent_bias - fraction_bits));
  const Expression partial = significand * middle;
  const Expression low = partial + high_product(significand, lower);
  const Expression high = significand * upper + high_product(significand, middle) + (low < partial).cast(DType::U64);
  const Expression whole = (high + (std::int64_t{1} << (point - 1))) >> point;
  const Expression head = (high - (whole << point)).cast(DType::I64).cast(DType::F64);
  const Expression turns = head + (low >> 32).cast(DType::F64) * 0x1p-32 + (low & low_half).cast(DType::F64) * 0x1p-64;

  const Expression is_small = angle < pi / 4;
  const Expression r = select(is_small, angle, turns * (pi / 2 * 0x1p-62));
  const Expression result = reduced_sine(select(is_small, 0, whole) + more_quarters, r);
  return select(angle < infinity, result, angle.like(nan));
}

/// erfc(a), from erf_series_end on, by Chiarella and Reichel's sum. Its error is exp(-(pi / step)^2).
Expression complement(Expression given) {
  constexpr double step = 0.5;
  constexpr int terms = 13;
  constexpr double underflow = 28;
  const Expression a = at_most(given, underflow);
  const Expression square = a * a;
  Expression sum = a.like(0);
  for (int n = terms; n >= 0; --n) {
    const double node = n * step * n * step;
    sum = sum + a.like(n == 0 ? 0.5 : std::exp(-node)) / (square + node);
  }
  const Expression scaled = a * sum * (2 * step / pi);
  const Expression tail = exp(-square, false) * fma(scaled, fma(-a, a, square), scaled);
  return select(a < pi / step, tail - a.like(2) / expm1(a * (2 * pi / step), false), tail);
}

/// A number with twice the digits: high + low.
struct Pair {
  Expression high, low;
};

Pair operator*(const Pair& a, const Pair& b) {
  const Expression high = a.high * b.high;
  return {high, fma(a.high, b.low, fma(a.low, b.high, fma(a.high, b.high, -high)))};
}

/// `a` is zero, or no smaller than `b`.
Pair operator+(const Pair& a, const Pair& b) {
  const Expression high = a.high + b.high;
  return {high, a.high - high + b.high + a.low + b.low};
}

/// Of a positive, finite number.
Pair logarithm(Expression x) {
  constexpr double ln2_low = 0x1.abc9e3b39803fp-56;
  constexpr double third_low = 0x1.5555555555555p-56;
  const Expression is_subnormal = x < 0x1p-1022;
  const Expression bits = select(is_subnormal, x * 0x1p52, x).bits();
  const Expression exponent = (bits - x.like(std::numbers::sqrt2 / 2).bits()) >> fraction_bits;
  const Expression f = (bits - (exponent << fraction_bits)).bitcast(DType::F64) - 1;
  const Expression n = select(is_subnormal, exponent - fraction_bits, exponent).cast(DType::F64);

  // log(1 + f) = 2 atanh(s), with s = f / (2 + f).
  const Expression quotient = f / (f + 2);
  const Pair s{quotient, fma(-quotient, f, fma(quotient, -2, f)) / (f + 2)};
  const Pair square = s * s;
  const Pair rest{square.high * polynomial(square.high, atanh_tail), x.like(0)};
  const Pair atanh = s + s * square * (Pair{x.like(1.0 / 3), x.like(third_low)} + rest);
  return Pair{n, x.like(0)} * Pair{x.like(std::numbers::ln2), x.like(ln2_low)} + Pair{atanh.high * 2, atanh.low * 2};
}

}  // namespace

Expression sin(Expression x) { return times_sign(sine(abs(x), 0), x); }
Expression cos(Expression x) { return sine(abs(x), 1); }

// By Cody and Waite's reduction.
Expression unless_large(ir::Op sin_or_cos, Expression x) {
  constexpr std::array half_pi_parts{0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};
  constexpr double large_angle = 0x1p30, rounder = 0x1.8p52;
  const Expression shifted = fma(abs(x), 2 / pi, rounder), quarters = shifted.bitcast(DType::U64);
  Expression rest = abs(x);
  for (const double part : half_pi_parts) rest = fma(shifted - rounder, -part, rest);
  const Expression small =
      sin_or_cos == ir::Op::Sin ? times_sign(reduced_sine(quarters, rest), x) : reduced_sine(quarters + 1, rest);
  const Expression is_large = abs(x) > large_angle;
  const auto with_large = [&] { return kir::Values{select(is_large, x.apply(sin_or_cos), small).value}; };
  kir::Builder& b = *x.builder;
  return x.with(b.choose(b.any_lane(is_large.value), with_large, [&] { return kir::Values{small.value}; })[0]);
}

Expression atan(Expression x) {
  const Expression is_far = x > std::numbers::sqrt2 - 1;
  const Expression r = select(is_far, (x - 1) / (x + 1), x);
  const Expression near = fma(polynomial(r * r, atan_tail) * (r * r), r, r);
  return select(is_far, near + pi / 4, near);
}

Expression erf(Expression x) {
  const Expression far = times_sign(x.like(1) - complement(abs(x)), x);
  return select(abs(x) < erf_series_end, x * polynomial(x * x, erf_series), far);
}

Expression erfc(Expression x) {
  const Expression tail = complement(abs(x));
  const Expression far = select(x < 0, x.like(2) - tail, tail);
  return select(abs(x) < erf_series_end, fma(-x, polynomial(x * x, erf_series), 1), far);
}

// The exponential magnifies the error of the logarithm up to a thousandfold, hence the pairs.
Expression pow(Expression x, Expression y) {
  const Expression a = abs(x);
  const Pair rough = logarithm(a);
  const Pair power = (Pair{rough.high, x.like(0)} + Pair{rough.low, x.like(0)}) * Pair{y, x.like(0)};
  const Expression is_ordinary = (a > 0) & (a < infinity);
  const Expression extreme = select(a.equals(0), -infinity, a) * y;
  const Expression head = exp(select(is_ordinary, power.high, extreme), false);
  const Expression is_finite = is_ordinary & (head > 0) & (head < infinity) & (abs(y) < infinity);
  return signed_power(x, y, select(is_finite, fma(head, power.low, head), head));
}

}  // namespace ingot::codegen::functions::f64
