#include "ir/scalar.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "ir/fail.hpp"
#include "ir/fp8.hpp"
#include "ir/types.hpp"

namespace ingot::ir {
namespace {

int width_of(DType dtype) { return 8 * size_of(dtype); }
Bits mask_of(DType dtype) { return dtype == DType::Bool ? 1 : ~Bits{0} >> (64 - width_of(dtype)); }

std::int64_t sign_extend(Bits value, DType dtype) {
  const int unused = 64 - width_of(dtype);
  return static_cast<std::int64_t>(value << unused) >> unused;
}

[[noreturn]] void fail_undefined(Op op, DType dtype) {
  fail(Error::Kind::Internal, "internal error: {} is no scalar operation on {}", info(op).name, name(dtype));
}

// ---- Half types

constexpr std::uint32_t f16_rebias = (127 - 15) << 23;
constexpr int f16_dropped_bits = 23 - 10;

std::uint32_t shift_right_to_even(std::uint32_t bits, int count) {
  const std::uint32_t below_half = (1U << (count - 1)) - 1;
  return (bits + below_half + ((bits >> count) & 1)) >> count;
}

Bits f16_magnitude(float magnitude) {
  if (std::isnan(magnitude)) return 0x7e00;
  if (magnitude >= 65520.0F) return 0x7c00;
  if (magnitude < 0x1p-14F) return static_cast<Bits>(std::nearbyint(magnitude * 0x1p24F));
  return shift_right_to_even(std::bit_cast<std::uint32_t>(magnitude) - f16_rebias, f16_dropped_bits);
}

float from_f16_magnitude(std::uint32_t bits) {
  if (bits > 0x7c00) return std::numeric_limits<float>::quiet_NaN();
  if (bits == 0x7c00) return std::numeric_limits<float>::infinity();
  if (bits < 0x400) return static_cast<float>(bits) * 0x1p-24F;
  return std::bit_cast<float>((bits << f16_dropped_bits) + f16_rebias);
}

// ---- 8-bit floats

Bits fp8_magnitude(float magnitude, const Fp8Layout& layout) {
  if (std::isnan(magnitude)) return layout.nan;
  if (std::isinf(magnitude)) return layout.greatest + 1;
  // Codes count up through the binades, and the subnormals are spaced as the lowest binade is.
  const int binade = std::max(std::ilogb(magnitude), 1 - layout.bias);
  const auto steps = static_cast<Bits>(std::nearbyint(std::ldexp(magnitude, layout.fraction_bits - binade)));
  const Bits code = (static_cast<Bits>(binade + layout.bias - 1) << layout.fraction_bits) + steps;
  return std::min<Bits>(code, layout.greatest + 1);
}

float from_fp8_magnitude(std::uint32_t code, const Fp8Layout& layout) {
  if (layout.has_infinity() && code == layout.greatest + 1) return std::numeric_limits<float>::infinity();
  if (code > layout.greatest) return std::numeric_limits<float>::quiet_NaN();
  const int exponent = std::max(static_cast<int>(code >> layout.fraction_bits), 1);
  const int steps = static_cast<int>(code) - ((exponent - 1) << layout.fraction_bits);
  return std::ldexp(static_cast<float>(steps), exponent - layout.bias - layout.fraction_bits);
}

// ---- Floats

/// `to` is F32 or narrower.
Bits narrow(float value, DType to) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if (to == DType::F32) return bits;
  if (to == DType::BF16) return std::isnan(value) ? 0x7fc0 : shift_right_to_even(bits, 16);
  if (is_fp8(to)) return ((bits >> 24) & fp8_sign) | fp8_magnitude(std::abs(value), fp8_layout(to));
  return ((bits >> 16) & 0x8000) | f16_magnitude(std::abs(value));
}

/// `from` is F32 or narrower.
float widen(Bits value, DType from) {
  const auto bits = static_cast<std::uint32_t>(value);
  if (from == DType::F32) return std::bit_cast<float>(bits);
  if (from == DType::BF16) return std::bit_cast<float>(bits << 16);
  if (is_fp8(from)) {
    const float magnitude = from_fp8_magnitude(bits & ~fp8_sign, fp8_layout(from));
    return (bits & fp8_sign) != 0 ? -magnitude : magnitude;
  }
  const float magnitude = from_f16_magnitude(bits & 0x7fff);
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

double decode(Bits value, DType from) { return from == DType::F64 ? std::bit_cast<double>(value) : widen(value, from); }

/// Rounds once to F32 or F64, even from a 64-bit integer.
template <class T>
Bits encode(T value, DType to) {
  return to == DType::F64 ? std::bit_cast<Bits>(static_cast<double>(value)) : narrow(static_cast<float>(value), to);
}

Bits saturate(double value, DType to) {
  if (std::isnan(value)) return 0;
  const Bits highest = is_signed(to) ? mask_of(to) >> 1 : mask_of(to);
  const double past_highest = 2 * static_cast<double>(highest / 2 + 1);
  if (value >= past_highest) return highest;
  if (is_unsigned(to)) return value <= 0 ? 0 : static_cast<Bits>(value);
  return static_cast<Bits>(static_cast<std::int64_t>(std::max(value, -past_highest))) & mask_of(to);
}

bool is_below(double x, double y) { return x < y || (x == y && std::signbit(x)); }

/// A double has over twice the digits of a float, so rounding one of these twice gives the correctly rounded float.
double apply_to_doubles(Op op, double x, double y) {
  switch (op) {
    case Op::Neg: return -x;
    case Op::Abs: return std::abs(x);
    case Op::Add: return x + y;
    case Op::Sub: return x - y;
    case Op::Mul: return x * y;
    case Op::Min: return std::isnan(x) || is_below(x, y) ? x : y;
    case Op::Max: return std::isnan(x) || is_below(y, x) ? x : y;
    case Op::Div: return x / y;
    case Op::Fmod: return std::fmod(x, y);
    case Op::Sqrt: return std::sqrt(x);
    case Op::Floor: return std::floor(x);
    case Op::Ceil: return std::ceil(x);
    case Op::Trunc: return std::trunc(x);
    case Op::Round: return std::nearbyint(x);
    case Op::Rsqrt: return 1 / std::sqrt(x);
    case Op::Exp: return std::exp(x);
    case Op::Expm1: return std::expm1(x);
    case Op::Log: return std::log(x);
    case Op::Log1p: return std::log1p(x);
    case Op::Sin: return std::sin(x);
    case Op::Cos: return std::cos(x);
    case Op::Tanh: return std::tanh(x);
    case Op::Erf: return std::erf(x);
    case Op::Erfc: return std::erfc(x);
    case Op::Pow: return std::pow(x, y);
    case Op::Atan2: return std::atan2(x, y);
    default: fail_undefined(op, DType::F64);
  }
}

Bits fused_multiply_add(DType dtype, Bits a, Bits b, Bits c) {
  if (dtype == DType::F64) return encode(std::fma(decode(a, dtype), decode(b, dtype), decode(c, dtype)), dtype);
  return narrow(std::fma(widen(a, dtype), widen(b, dtype), widen(c, dtype)), dtype);
}

// ---- Integers

struct Division {
  Bits quotient, remainder;
};

Division floor_divide(DType dtype, Bits a, Bits b) {
  if (b == 0) return {0, 0};
  if (!is_signed(dtype)) return {a / b, a % b};
  const std::int64_t x = sign_extend(a, dtype);
  const std::int64_t y = sign_extend(b, dtype);
  if (y == -1) return {0 - a, 0};  // the lowest integer over -1 would trap
  const bool rounded_up = x % y != 0 && (x < 0) != (y < 0);
  return {static_cast<Bits>(x / y - (rounded_up ? 1 : 0)), static_cast<Bits>(x % y + (rounded_up ? y : 0))};
}

bool is_less(DType dtype, Bits a, Bits b) {
  return is_signed(dtype) ? sign_extend(a, dtype) < sign_extend(b, dtype) : a < b;
}

/// The bits above the type's width are left for the caller to clear.
Bits apply_to_integers(Op op, DType dtype, Bits a, Bits b) {
  switch (op) {
    case Op::Neg: return 0 - a;
    case Op::Abs: return is_less(dtype, a, 0) ? 0 - a : a;
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Min: return is_less(dtype, a, b) ? a : b;
    case Op::Max: return is_less(dtype, a, b) ? b : a;
    case Op::FloorDiv: return floor_divide(dtype, a, b).quotient;
    case Op::Mod: return floor_divide(dtype, a, b).remainder;
    case Op::Shl: return b < 64 ? a << b : 0;
    case Op::Shr:
      if (is_signed(dtype)) return static_cast<Bits>(sign_extend(a, dtype) >> std::min<Bits>(b, 63));
      return b < 64 ? a >> b : 0;
    case Op::Not: return ~a;
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    default: fail_undefined(op, dtype);
  }
}

template <class T>
Bits compare(Op op, T x, T y) {
  switch (op) {
    case Op::Eq: return x == y;
    case Op::Ne: return x != y;
    case Op::Lt: return x < y;
    default: return x <= y;
  }
}

}  // namespace

Bits from_double(double value, DType to) {
  if (is_float(to)) return encode(value, to);
  return to == DType::Bool ? Bits{value != 0} : saturate(value, to);
}

Bits from_integer(std::int64_t value, DType to) {
  if (is_float(to)) return encode(value, to);
  return to == DType::Bool ? Bits{value != 0} : static_cast<Bits>(value) & mask_of(to);
}

Bits convert(Bits value, DType from, DType to) {
  if (from == to) return value;
  if (is_float(from)) return from_double(decode(value, from), to);
  if (is_signed(from)) return from_integer(sign_extend(value, from), to);
  return is_float(to) ? encode(value, to) : from_integer(static_cast<std::int64_t>(value), to);
}

double to_double(Bits value, DType from) { return std::bit_cast<double>(convert(value, from, DType::F64)); }

std::int64_t to_integer(Bits value, DType from) { return static_cast<std::int64_t>(convert(value, from, DType::I64)); }

bool is_defined_on(Op op, DType dtype) {
  if (is_fp8(dtype)) return takes_fp8(op);
  switch (info(op).takes) {
    case Takes::Any:
    case Takes::Ordered: break;
    case Takes::Numbers: return dtype != DType::Bool;
    case Takes::Integers: return is_integer(dtype);
    case Takes::Logical: return !is_float(dtype);
    case Takes::Floats:
    case Takes::Inexact: return is_float(dtype);
  }
  return true;
}

Bits apply(Op op, DType result, DType operand, Bits a, Bits b, Bits c) {
  switch (op) {
    case Op::Select: return a != 0 ? b : c;
    case Op::Cast: return convert(a, operand, result);
    case Op::Bitcast: return a;
    case Op::Fma: return fused_multiply_add(result, a, b, c);
    case Op::Eq:
    case Op::Ne:
    case Op::Lt:
    case Op::Le:
      if (is_float(operand)) return compare(op, decode(a, operand), decode(b, operand));
      return is_signed(operand) ? compare(op, sign_extend(a, operand), sign_extend(b, operand)) : compare(op, a, b);
    default:
      if (is_float(result)) return encode(apply_to_doubles(op, decode(a, result), decode(b, result)), result);
      return apply_to_integers(op, result, a, b) & mask_of(result);
  }
}

}  // namespace ingot::ir
