// Long division of the significands, many bits at a time, which is exact.
#include "codegen/kir/folds.hpp"
#include "codegen/passes/functions.hpp"

namespace ingot::codegen::functions {
namespace {

using ir::Op;

int fraction_bits(Expression x) { return x.dtype() == DType::F64 ? 52 : 23; }

/// Biased. A subnormal number has the least normal one's.
Expression exponent_of(Expression x) { return (abs(x).bits() >> fraction_bits(x)).apply(Op::Max, 1); }

/// Below 2, and below 1 for a subnormal number.
Expression significand_of(Expression x) {
  const Expression bits = abs(x).bits(), fraction = bits & ((std::int64_t{1} << fraction_bits(x)) - 1);
  const Expression with_one = (fraction | x.like(1).bits()).bitcast(x.dtype());
  return select(bits.equals(fraction), with_one - 1, with_one);
}

/// The remainder of x * 2^shift. The type must hold the whole quotient, which rounding can then raise by 1 at most.
Expression shifted_remainder(Expression x, Expression shift, Expression divisor) {
  const Expression dividend = x * (x.like(1).bits() + (shift << fraction_bits(x))).bitcast(x.dtype());
  const Expression rest = fma(-(dividend / divisor).apply(Op::Trunc), divisor, dividend);
  return select(rest < 0, rest + divisor, rest);
}

Expression greatest_lane(Expression x) { return x.with(kir::fold_lanes(*x.builder, Op::Max, x.value)); }

}  // namespace

// The loop runs only if some lane's quotient has more bits than the type.
Expression fmod(Expression x, Expression y) {
  const int step = fraction_bits(x);
  const auto up_to_a_step = [&](Expression bits) { return bits.apply(Op::Max, 0).apply(Op::Min, step); };
  const Expression divisor = significand_of(y), gap = exponent_of(x) - exponent_of(y);
  const Expression first = select(divisor < 1, 0, up_to_a_step(gap)), left = gap - first;
  const Expression most = greatest_lane(left.cast(DType::I32));
  const auto bring_down = [&](kir::Value done, const kir::Values& so_far) {
    const Expression shift = up_to_a_step(left - x.with(done).cast(left.dtype()));
    return kir::Values{shifted_remainder(x.with(so_far[0]), shift, divisor).value};
  };
  const kir::Values initial{shifted_remainder(significand_of(x), first, divisor).value};
  const Expression rest =
      x.with(x.builder->loop(most.like(0).value, most.value, most.like(step).value, initial, bring_down)[0]);

  const Expression magnitude = rest * (exponent_of(y) << step).bitcast(x.dtype());
  const Expression is_defined = (abs(x) < infinity) & (abs(y) > 0);
  return select(is_defined, select(abs(x) < abs(y), x, times_sign(magnitude, x)), x.like(nan));
}

}  // namespace ingot::codegen::functions
