// Powers. Those of integers are exact, and wrap, so they are products of repeated squares.
#include <limits>

#include "tensor/composite.hpp"

namespace ingot {
namespace {

/// `exponent` is at least 1.
Tensor repeated_product(const Tensor& base, std::uint64_t exponent) {
  Tensor power = base;
  for (int bit = static_cast<int>(std::bit_width(exponent)) - 2; bit >= 0; --bit) {
    power = square(power);
    if (((exponent >> bit) & 1) != 0) power *= base;
  }
  return power;
}

Tensor integer_power(const Tensor& base, const Tensor& exponent) {
  const bool is_signed = ir::is_signed(base.dtype());
  const int value_bits = 8 * ir::size_of(base.dtype()) - (is_signed ? 1 : 0);
  const auto factor = [&](int bit, const Tensor& squared) {
    return where(astype(exponent & literal(std::uint64_t{1} << bit), DType::Bool), squared, literal(1));
  };
  Tensor squared = base;
  Tensor power = factor(0, squared);
  for (int bit = 1; bit < value_bits; ++bit) {
    squared = square(squared);
    power *= factor(bit, squared);
  }
  if (!is_signed) return power;
  // A negative power truncates to 0, except of 1 and -1, for which the lowest bit has already decided.
  const Tensor is_fraction = exponent < literal(0);
  return where(is_fraction & (abs(base) != literal(1)), literal(0), power);
}

/// The exponent, if it is a number for which multiplying beats the general way; else 0.
std::uint64_t multiplied_exponent(const Operand& exponent, DType dtype) {
  if (!exponent.is_number()) return 0;
  const Number& number = exponent.number();
  const double value = ir::to_double(number.bits, number.dtype);
  // Other float exponents stay arguments, so that one that varies causes no compiles.
  if (ir::is_float(dtype)) return value == 2 || value == 3 ? static_cast<std::uint64_t>(value) : 0;
  return value > 0 ? number.bits : 0;
}

bool is_one_half(const Operand& exponent) {
  return exponent.is_number() && ir::to_double(exponent.number().bits, exponent.number().dtype) == 0.5;
}

/// Unlike a root, the power is +0 at -0, and infinite at -infinity.
Tensor half_power(const Tensor& base) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  return sqrt(where(base == literal(-infinity), literal(infinity), base + literal(0)));
}

}  // namespace

Tensor pow(Operand base, Operand exponent) {
  const Elementwise call("pow", base, exponent);
  const DType dtype = call.number_type();
  const std::uint64_t count = multiplied_exponent(exponent, dtype);
  const bool is_root = ir::is_float(dtype) && is_one_half(exponent);
  if (count == 0 && !is_root)
    return ir::is_float(dtype) ? call.apply(ir::Op::Pow, dtype) : composite(call, dtype, integer_power);
  const Composite product(call);
  const Tensor factor = cast(product, as_tensor(product, base, dtype, call.device()), working_type(dtype));
  return cast(product, is_root ? half_power(factor) : repeated_product(factor, count), dtype);
}

}  // namespace ingot
