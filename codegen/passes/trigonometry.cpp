#include <array>
#include <numbers>

#include "codegen/passes/functions.hpp"

namespace ingot::codegen::functions {
namespace {

using std::numbers::pi;

// (sin(r) - r) / r^3 and (cos(r) - 1) / r^2 in r^2, up to a little over pi / 4.
constexpr std::array sin_tail{-0.16666654, 0.008332104, -0.00019507446};
constexpr std::array cos_tail{-0.5, 0.041666646, -0.0013887294, 2.4429415e-05};
// (atan(a) - a) / a^3 in a^2, up to 1.
constexpr std::array atan_tail{-0.33333153,  0.19993769,  -0.14211024, 0.10665893,
                               -0.075519934, 0.043209426, -0.01636652, 0.0029203598};

// Three floats that add up to pi / 2, and how far that is precise enough.
constexpr std::array half_pi_parts{0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50};
constexpr double large_angle = 0x1p16;

constexpr int fraction_bits = 23;
constexpr int exponent_bias = 127;

/// An angle as quarter turns, of which only the two low bits count, and a rest of at most about pi / 4.
struct Angle {
  Expression quarters;
  Expression rest;
};

// Cody and Waite's method.
Angle reduce_small(Expression angle) {
  constexpr double rounder = 0x1.8p23;
  const Expression shifted = fma(angle, 2 / pi, rounder);
  Expression rest = angle;
  for (const double part : half_pi_parts) rest = fma(shifted - rounder, -part, rest);
  return {shifted.bits(), rest};
}

/// The 64 bits of two_over_pi that start at bit `first` of word number `skipped_words`.
Expression window(Expression first, std::size_t skipped_words) {
  const auto word = [&](std::size_t k) {
    const Expression later = select(first < 128, two_over_pi[k + 1], first.like(two_over_pi[k + 2]));
    return select(first < 64, two_over_pi[k], later);
  };
  const Expression shift = first & 63;
  const Expression high = word(skipped_words) << shift;
  return high | (word(skipped_words + 1) >> (first.like(64) - shift));
}

// Payne and Hanek's method. The bits of 2 / pi before a window that the exponent picks give only whole turns.
Angle reduce_large(Expression angle) {
  constexpr int point = 62;  // of the count of quarter turns, in fixed point
  const Expression bits = angle.bits().cast(DType::U64);
  const Expression significand = (bits & ((1 << fraction_bits) - 1)) | (1 << fraction_bits);
  const Expression first = (bits >> fraction_bits) + (point - exponent_bias - fraction_bits);
  const Expression high = significand * window(first, 0);
  const Expression turns = high + ((significand * (window(first, 1) >> 32)) >> 32);
  const Expression quarters = (turns + (std::int64_t{1} << (point - 1))) >> point;
  const Expression rest = (turns - (quarters << point)).cast(DType::I64).cast(DType::F32) * (pi / 2 * 0x1p-62);
  return {quarters.cast(DType::I32), select(angle.equals(infinity), nan, rest)};
}

Angle reduce(Expression angle) {
  kir::Builder& b = *angle.builder;
  const Angle small = reduce_small(angle);
  const Expression is_large = angle > large_angle;
  const auto with_large = [&] {
    const Angle large = reduce_large(angle);
    return kir::Values{select(is_large, large.quarters, small.quarters).value,
                       select(is_large, large.rest, small.rest).value};
  };
  const auto without = [&] { return kir::Values{small.quarters.value, small.rest.value}; };
  const kir::Values chosen = b.choose(b.any_lane(is_large.value), with_large, without);
  return {angle.with(chosen[0]), angle.with(chosen[1])};
}

Expression sine(Expression quarters, Expression r) {
  const Expression square = r * r;
  const Expression even = fma(polynomial(square, sin_tail) * square, r, r);
  const Expression odd = fma(polynomial(square, cos_tail), square, 1);
  const Expression magnitude = select((quarters & 1).equals(0), even, odd);
  return times_sign(magnitude, (quarters << 30).bitcast(DType::F32));
}

}  // namespace

Expression sin(Expression x) {
  const Angle angle = reduce(abs(x));
  return times_sign(sine(angle.quarters, angle.rest), x);
}

Expression cos(Expression x) {
  const Angle angle = reduce(abs(x));
  return sine(angle.quarters + 1, angle.rest);
}

Expression atan2(Expression y, Expression x) {
  const Expression across = abs(x);
  const Expression up = abs(y);
  const Expression is_steep = up > across;
  const Expression shorter = select(is_steep, across, up);
  const Expression ratio = shorter / select(is_steep, up, across);
  // Two zeros and two infinities have no ratio, but an angle all the same.
  const Expression a = select(up.equals(across), (up > 0).cast(x.dtype()), ratio);
  const Expression square = a * a;
  const Expression in_octant =
      x.dtype() == DType::F64 ? f64::atan(a) : fma(polynomial(square, atan_tail) * square, a, a);
  const Expression in_quadrant = select(is_steep, x.like(pi / 2) - in_octant, in_octant);
  return times_sign(select(has_sign_bit(x), x.like(pi) - in_quadrant, in_quadrant), y);
}

}  // namespace ingot::codegen::functions
