#include "codegen/cxx/scalar.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ir/types.hpp"

namespace ingot::codegen::cxx {
namespace {

using ir::Op;

std::string integer_operation(Op op, const Registers& x, const Registers& y, int lane) {
  const DType dtype = x.type.dtype;
  const int width = 8 * ir::size_of(dtype);
  const bool is_signed = ir::is_signed(dtype);
  const std::string &a = x[lane], &b = y[lane];
  const auto call = [&](const char* function) {
    return fmt::format("{}({}, {})", function, x.number(lane), y.number(lane));
  };
  // A constant second operand mostly makes the guards below needless.
  if (const std::optional<ir::Bits> count = y.known(lane)) {
    if (op == Op::Shl && std::cmp_less(*count, width)) return fmt::format("{} << {}", a, *count);
    if (op == Op::Shr && std::cmp_less(*count, width)) return fmt::format("{} >> {}", x.number(lane), *count);
    if (op == Op::FloorDiv && !is_signed && *count != 0) return fmt::format("{} / {}", a, b);
    if (op == Op::Mod && !is_signed && *count != 0) return fmt::format("{} % {}", a, b);
  }
  switch (op) {
    case Op::Neg: return "-" + a;
    case Op::Abs: return is_signed ? fmt::format("{0} < 0 ? -{1} : {1}", x.number(lane), a) : a;
    case Op::Not: return (dtype == DType::Bool ? "!" : "~") + a;
    case Op::Min: return fmt::format("{} < {} ? {} : {}", x.number(lane), y.number(lane), a, b);
    case Op::Max: return fmt::format("{} > {} ? {} : {}", x.number(lane), y.number(lane), a, b);
    case Op::FloorDiv: return call(is_signed ? "floor_divide" : "divide");
    case Op::Mod: return call(is_signed ? "floor_modulo" : "modulo");
    case Op::Shl: return fmt::format("{1} < {2} ? {0} << {1} : 0", a, b, width);
    case Op::Shr:
      if (is_signed) return fmt::format("{0} >> ({1} < {2} ? {1} : {2})", x.number(lane), b, width - 1);
      return fmt::format("{1} < {2} ? {0} >> {1} : 0", a, b, width);
    case Op::Mul:
      if (width == 16) return fmt::format("u32({}) * {}", a, b);  // promoted to int, the product would overflow
      [[fallthrough]];
    default: return fmt::format("{} {} {}", a, symbol(op), b);
  }
}

/// The cheaper function for an operation on `dtype`, or nothing. A half type's own rounding hides the error of the
/// transcendentals, whether or not they are marked approximate.
std::string approximation(Op op, DType dtype, bool approximate) {
  const bool half = ir::is_half(dtype);
  if (half ? !ir::is_inexact(op) : !approximate || dtype != DType::F32) return "";
  switch (op) {
    case Op::Tanh: return half ? "half_tanh" : "fast_tanh";
    case Op::Sqrt:
    case Op::Rsqrt:
    case Op::Exp:
    case Op::Expm1:
    case Op::Log:
    case Op::Log1p:
    case Op::Erfc: return fmt::format("fast_{}", ir::info(op).name);
    default: return "";
  }
}

bool has_helper(Op op, bool wide) {
  return op == Op::Min || op == Op::Max || op == Op::Sin || op == Op::Cos || is_long_function(op, wide);
}

/// A helper, or a function of the vendor's math library, whose names are mostly ours.
std::string precise_function(Op op, DType dtype) {
  const bool wide = dtype == DType::F64;
  if (has_helper(op, wide)) return fmt::format("{}_{}", ir::info(op).name, wide ? "f64" : "f32");
  const std::string_view name = op == Op::Abs ? "fabs" : op == Op::Round ? "rint" : ir::info(op).name;
  return fmt::format("{}{}", name, wide ? "" : "f");
}

std::string float_operation(Op op, bool approximate, std::span<const Registers> operands, int lane) {
  const DType dtype = operands[0].type.dtype;
  Expressions x;
  for (const Registers& operand : operands) x.push_back(operand.number(lane));
  if (op == Op::Neg) return "-" + x[0];
  if (op == Op::Pow && approximate && x[0] == "2.0f") return fmt::format("ex2({})", x[1]);
  // Two instructions, where the whole range would take eight: a divisor past 2^126 counts as infinite, and a subnormal
  // one as zero. Formulas that can meet those ask for full accuracy.
  if (op == Op::Div && approximate && dtype == DType::F32) return fmt::format("{} * rcp({})", x[0], x[1]);
  if (op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Div) {
    return fmt::format("{} {} {}", x[0], symbol(op), x[1]);
  }
  const std::string fast = approximation(op, dtype, approximate);
  return fmt::format("{}({})", fast.empty() ? precise_function(op, dtype) : fast, join(x, ", "));
}

bool is_packed(Op op) {
  return std::ranges::count(std::array{Op::Neg, Op::Abs, Op::Add, Op::Sub, Op::Mul, Op::Min, Op::Max}, op) > 0;
}

/// Both lanes of a half type's register at once.
std::string packed_operation(Op op, const Registers& x, const Registers& y, int position) {
  if (op == Op::Neg) return x[position] + " ^ 0x80008000";
  if (op == Op::Abs) return x[position] + " & 0x7fff7fff";
  return fmt::format("{}_{}x2({}, {})", ir::info(op).name, ir::name(x.type.dtype), x[position], y[position]);
}

std::string saturate(const std::string& x, DType from, DType to) {
  const int width = 8 * ir::size_of(to);
  const char* source = from == DType::F64 ? "f64" : "f32";
  if (width >= 32) return fmt::format("{}_to_{}({})", source, ir::name(to), x);
  const int lowest = ir::is_signed(to) ? -(1 << (width - 1)) : 0;
  return fmt::format("min(max({}_to_i32({}), {}), {})", source, x, lowest, lowest + (1 << width) - 1);
}

std::string cast(const Registers& x, DType to, int lane) {
  const DType from = x.type.dtype;
  std::string number = x.number(lane);
  if (to == DType::Bool) return number + " != 0";
  if (ir::is_float(from) && ir::is_integer(to)) return saturate(number, from, to);
  if (ir::is_integer(from) && ir::is_integer(to) && ir::size_of(from) == ir::size_of(to)) return x[lane];
  const std::string_view type = ir::is_half(to) || ir::is_fp8(to) ? "float" : register_type(to);
  if (type == "float" && ir::is_float(from) && from != DType::F64) return number;
  return fmt::format("{}({})", type, number);
}

std::string select(std::span<const Registers> operands, int position) {
  const Registers& condition = operands[0];
  const auto by = [&](int lane) {
    return fmt::format("{} ? {} : {}", condition[lane], operands[1][position], operands[2][position]);
  };
  if (!ir::is_half(operands[1].type.dtype) || condition.is_uniform()) return by(position);
  return fmt::format("__byte_perm({}, {}, 0x7610)", by(2 * position), by(2 * position + 1));
}

}  // namespace

bool is_long_function(Op op, bool wide) {
  return op == Op::Fmod || (ir::is_inexact(op) && op != Op::Rsqrt && (wide || ir::info(op).arity == 2));
}

Expressions scalar_operation(Op op, bool approximate, kir::Type result, std::span<const Registers> operands) {
  const Registers &x = operands.front(), &y = operands.back();
  if (op == Op::Bitcast) return from_bits(result, [&](int lane) { return x.bits(lane); });
  if (op == Op::Select) return generate(register_count(result), [&](int i) { return select(operands, i); });
  if (ir::is_half(result.dtype) && is_packed(op)) {
    return generate(register_count(result), [&](int i) { return packed_operation(op, x, y, i); });
  }
  return from_numbers(result, [&](int lane) {
    if (op == Op::Cast) return cast(x, result.dtype, lane);
    if (ir::is_comparison(op)) return fmt::format("{} {} {}", x.number(lane), symbol(op), y.number(lane));
    if (ir::is_float(result.dtype)) return float_operation(op, approximate, operands, lane);
    return integer_operation(op, x, y, lane);
  });
}

}  // namespace ingot::codegen::cxx
