// The transcendentals as formulas, with C's special values. `rough` allows an F32 result to be off by 2^-13 of itself.
// The F32 coefficients come from fit_coefficients.py.
#pragma once
#include <limits>

#include "codegen/passes/expression.hpp"

namespace ingot::codegen::functions {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

// On F32 and F64.
Expression exp(Expression x, bool rough);
Expression expm1(Expression x, bool rough);
Expression tanh(Expression x, bool rough);
Expression log(Expression x, bool rough);
Expression log1p(Expression x, bool rough);
Expression atan2(Expression y, Expression x);
Expression fmod(Expression x, Expression y);
/// pow(x, y), given pow(|x|, y) for the ordinary cases.
Expression signed_power(Expression x, Expression y, Expression magnitude);

// On F32.
/// Within an ULP of the approximate Pow of 2 that it is built on.
Expression exp_by_instruction(Expression x);
Expression erf(Expression x, bool rough);
Expression erfc(Expression x, bool rough);
Expression pow(Expression x, Expression y);
Expression sin(Expression x);
Expression cos(Expression x);

namespace f64 {
Expression sin(Expression x);
Expression cos(Expression x);
/// A quicker form, which leaves the operation as it is for angles beyond 2^30.
Expression unless_large(ir::Op sin_or_cos, Expression x);
Expression erf(Expression x);
Expression erfc(Expression x);
Expression pow(Expression x, Expression y);
/// For an x from 0 to 1.
Expression atan(Expression x);
}  // namespace f64

}  // namespace ingot::codegen::functions
