// Operations on each element. Operands broadcast, and their types promote, as the array API standard says.
#pragma once
// Unlike <cmath>, this declares every overload globally, so `abs(-2.5)` and `isnan(x)` on plain numbers keep their
// meaning under `using namespace ingot`.
#include <math.h>  // NOLINT(modernize-deprecated-headers)

#include <optional>

#include "ingot/operand.hpp"

namespace ingot {

// ---- Types and devices

/// A float becomes an integer by truncating and saturating, NaN giving 0. Integers wrap.
Tensor astype(Operand x, DType dtype);
/// The same bits as another type of the same size.
Tensor bitcast(Operand x, DType dtype);
/// The same elements on another device. Computes `x`; waits, unless both devices are GPUs of one kind.
Tensor to(Operand x, Device device);

// ---- Operators. `/` is true division; `%` has the divisor's sign; `&&`, `||` and `!` take nonzero as true.

Tensor operator+(Operand x);
Tensor operator-(Operand x);
Tensor operator~(Operand x);
Tensor operator!(Operand x);
Tensor operator+(Operand a, Operand b);
Tensor operator-(Operand a, Operand b);
Tensor operator*(Operand a, Operand b);
Tensor operator/(Operand a, Operand b);
Tensor operator%(Operand a, Operand b);
Tensor operator&(Operand a, Operand b);
Tensor operator|(Operand a, Operand b);
Tensor operator^(Operand a, Operand b);
Tensor operator<<(Operand a, Operand b);
Tensor operator>>(Operand a, Operand b);
Tensor operator&&(Operand a, Operand b);
Tensor operator||(Operand a, Operand b);
Tensor operator==(Operand a, Operand b);
Tensor operator!=(Operand a, Operand b);
Tensor operator<(Operand a, Operand b);
Tensor operator<=(Operand a, Operand b);
Tensor operator>(Operand a, Operand b);
Tensor operator>=(Operand a, Operand b);

// `x += y` means `x = x + y`: it rebinds x, and copies of x keep their value.
Tensor& operator+=(Tensor& x, Operand y);
Tensor& operator-=(Tensor& x, Operand y);
Tensor& operator*=(Tensor& x, Operand y);
Tensor& operator/=(Tensor& x, Operand y);
Tensor& operator%=(Tensor& x, Operand y);
Tensor& operator&=(Tensor& x, Operand y);
Tensor& operator|=(Tensor& x, Operand y);
Tensor& operator^=(Tensor& x, Operand y);
Tensor& operator<<=(Tensor& x, Operand y);
Tensor& operator>>=(Tensor& x, Operand y);

// ---- The operators by name

Tensor positive(Operand x);
Tensor negative(Operand x);
Tensor bitwise_invert(Operand x);
Tensor logical_not(Operand x);
Tensor add(Operand a, Operand b);
Tensor subtract(Operand a, Operand b);
Tensor multiply(Operand a, Operand b);
Tensor divide(Operand a, Operand b);
Tensor remainder(Operand a, Operand b);
Tensor bitwise_and(Operand a, Operand b);
Tensor bitwise_or(Operand a, Operand b);
Tensor bitwise_xor(Operand a, Operand b);
Tensor bitwise_left_shift(Operand a, Operand b);
Tensor bitwise_right_shift(Operand a, Operand b);
Tensor logical_and(Operand a, Operand b);
Tensor logical_or(Operand a, Operand b);
Tensor logical_xor(Operand a, Operand b);
Tensor equal(Operand a, Operand b);
Tensor not_equal(Operand a, Operand b);
Tensor less(Operand a, Operand b);
Tensor less_equal(Operand a, Operand b);
Tensor greater(Operand a, Operand b);
Tensor greater_equal(Operand a, Operand b);

// ---- Arithmetic, which keeps integers integers

Tensor abs(Operand x);
Tensor sign(Operand x);
Tensor square(Operand x);
Tensor floor(Operand x);
Tensor ceil(Operand x);
Tensor trunc(Operand x);
Tensor round(Operand x);  ///< ties to even
Tensor floor_divide(Operand a, Operand b);
Tensor fmod(Operand a, Operand b);  ///< has the dividend's sign
Tensor pow(Operand base, Operand exponent);
Tensor fma(Operand a, Operand b, Operand c);  ///< a * b + c, rounded once
Tensor maximum(Operand a, Operand b);         ///< NaN if either is
Tensor minimum(Operand a, Operand b);
Tensor clip(Operand x, const std::optional<Operand>& low = {}, const std::optional<Operand>& high = {});
Tensor where(Operand condition, Operand if_true, Operand if_false);

// ---- Real functions, for which integers become F32

Tensor reciprocal(Operand x);
Tensor sqrt(Operand x);
Tensor rsqrt(Operand x);
Tensor exp(Operand x);
Tensor expm1(Operand x);
Tensor log(Operand x);
Tensor log1p(Operand x);
Tensor log2(Operand x);
Tensor log10(Operand x);
Tensor sin(Operand x);
Tensor cos(Operand x);
Tensor tan(Operand x);
Tensor asin(Operand x);
Tensor acos(Operand x);
Tensor atan(Operand x);
Tensor sinh(Operand x);
Tensor cosh(Operand x);
Tensor tanh(Operand x);
Tensor asinh(Operand x);
Tensor acosh(Operand x);
Tensor atanh(Operand x);
Tensor erf(Operand x);
Tensor erfc(Operand x);
Tensor atan2(Operand y, Operand x);
Tensor hypot(Operand a, Operand b);
Tensor logaddexp(Operand a, Operand b);
Tensor copysign(Operand magnitude, Operand sign);
Tensor nextafter(Operand from, Operand toward);

// ---- Tests, which give Bool

Tensor isnan(Operand x);
Tensor isinf(Operand x);
Tensor isfinite(Operand x);
Tensor signbit(Operand x);

}  // namespace ingot
