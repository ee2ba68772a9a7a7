// The transcendentals as formulas, with C's special values. `rough` allows an F32 result to be off by 2^-13 of itself.
// The F32 coefficients come from fit_coefficients.py.
#pragma once
#include <array>
#include <limits>

#include "codegen/passes/expression.hpp"

namespace ingot::codegen::functions {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();

/// The bits of 2 / pi, with the binary point after the first word.
inline constexpr std::array<std::uint64_t, 20> two_over_pi{
    0,
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x6492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x56033046fc7b6bab,
};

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
