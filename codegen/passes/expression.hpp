// Lets a pass write kernel IR as formulas. A C++ number takes the type of the expression that it meets.
#pragma once
#include <concepts>
#include <span>

#include "codegen/kir/builder.hpp"

namespace ingot::codegen {

struct Expression {
  kir::Builder* builder;
  kir::Value value;

  DType dtype() const { return builder->type(value).dtype; }
  Expression with(kir::Value other) const { return {builder, other}; }
  Expression cast(DType to) const { return with(builder->cast(value, to)); }
  Expression bitcast(DType to) const { return with(builder->bitcast(value, to)); }
  /// The bits of an F32 or F64, as a signed integer.
  Expression bits() const { return bitcast(dtype() == DType::F64 ? DType::I64 : DType::I32); }

  Expression like(Expression other) const { return other; }
  Expression like(double number) const { return with(builder->real(dtype(), number)); }
  Expression like(std::integral auto number) const {
    return with(builder->integer(dtype(), static_cast<std::int64_t>(number)));
  }

  Expression apply(ir::Op op, auto... others) const { return with(builder->apply(op, {value, like(others).value...})); }

  Expression approximate(ir::Op op, auto... others) const {
    return with(builder->apply(op, {value, like(others).value...}, true));
  }

  Expression operator-() const { return apply(ir::Op::Neg); }
  Expression operator!() const { return apply(ir::Op::Not); }
  Expression operator+(auto other) const { return apply(ir::Op::Add, other); }
  Expression operator-(auto other) const { return apply(ir::Op::Sub, other); }
  Expression operator*(auto other) const { return apply(ir::Op::Mul, other); }
  Expression operator/(auto other) const { return apply(ir::Op::Div, other); }
  Expression operator&(auto other) const { return apply(ir::Op::And, other); }
  Expression operator|(auto other) const { return apply(ir::Op::Or, other); }
  Expression operator^(auto other) const { return apply(ir::Op::Xor, other); }
  Expression operator<<(auto other) const { return apply(ir::Op::Shl, other); }
  Expression operator>>(auto other) const { return apply(ir::Op::Shr, other); }
  Expression operator<(auto other) const { return apply(ir::Op::Lt, other); }
  Expression operator>(auto other) const { return like(other) < *this; }
  Expression equals(auto other) const { return apply(ir::Op::Eq, other); }
};

inline Expression abs(Expression x) { return x.apply(ir::Op::Abs); }
inline Expression is_nan(Expression x) { return x.apply(ir::Op::Ne, x); }
inline Expression has_sign_bit(Expression x) { return x.bits() < 0; }
Expression fma(Expression x, auto factor, auto addend) { return x.apply(ir::Op::Fma, factor, addend); }

Expression select(Expression condition, auto chosen, Expression otherwise) {
  return condition.apply(ir::Op::Select, otherwise.like(chosen), otherwise);
}

/// These two keep a NaN, and are cheaper than Min and Max, which also order the zeros.
inline Expression at_most(Expression x, double limit) { return select(x > limit, limit, x); }
inline Expression at_least(Expression x, double limit) { return select(x < limit, limit, x); }

/// `x`, negated where `sign` has its sign bit set.
inline Expression times_sign(Expression x, Expression sign) {
  return (x.bits() ^ (sign.bits() & sign.like(-0.0).bits())).bitcast(x.dtype());
}

/// Rounds to the nearest, and a tie to the even one.
inline Expression shift_right_to_even(Expression bits, int count) {
  return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

/// Coefficients start with the lowest power's.
inline Expression polynomial(Expression x, std::span<const double> coefficients) {
  Expression sum = x.like(coefficients.back());
  for (std::size_t i = coefficients.size() - 1; i > 0; --i) sum = fma(sum, x, coefficients[i - 1]);
  return sum;
}

}  // namespace ingot::codegen
