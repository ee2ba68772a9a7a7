// Scalar operations. Most of the work is where ATen traps, or leaves a result undefined.
#include <ATen/ops/full.h>

#include <cmath>

#include "ir/fail.hpp"
#include "runtime/torch/primitives.hpp"

namespace ingot::runtime::aten {
namespace {

using at::Tensor;
using ir::Op;

bool is_narrow_float(DType dtype) { return ir::is_half(dtype) || ir::is_fp8(dtype); }

// ---- Casts

Tensor convert_natively(const Tensor& x, DType from, DType to) {
  return x.view(native_type(from)).to(native_type(to)).view(held_type(to));
}

/// Of F32 or F64, which hold every power of two that bounds an integer type.
Tensor saturate(const Tensor& x, DType from, DType to) {
  const double past_highest = std::ldexp(1, width_of(to) - (ir::is_signed(to) ? 1 : 0));
  const Tensor is_too_high = x.ge(past_highest);
  const Tensor fitting =
      x.clamp_min(ir::is_signed(to) ? -past_highest : 0).masked_fill(is_too_high.logical_or(x.isnan()), 0);
  const std::int64_t highest = ir::is_signed(to) ? highest_signed(to) : to == DType::U8 ? UINT8_MAX : -1;
  return convert_natively(fitting, from, to).masked_fill(is_too_high, highest);
}

/// Some releases of ATen saturate where this type, which has no infinity, overflows to NaN.
Tensor to_e4m3(const Tensor& x) {
  constexpr double last_that_rounds_down = 464;
  return convert_natively(x.masked_fill(x.abs().gt(last_that_rounds_down), NAN), DType::F32, DType::F8E4M3);
}

// ---- Integers

Tensor is_below(const Tensor& a, const Tensor& b, DType dtype) { return ordered(a, dtype).lt(ordered(b, dtype)); }

Tensor shift_right(const Tensor& x, const Tensor& count, DType dtype) {
  if (!is_held_signed(dtype)) return x.bitwise_right_shift(count);
  const Tensor sign_copies = count.new_full({}, -1).bitwise_left_shift(count.neg().add(width_of(dtype)));
  const Tensor shifted = x.bitwise_right_shift(count).bitwise_and(sign_copies.bitwise_not());
  return shifted.masked_fill(count.lt(0).logical_or(count.ge(width_of(dtype))), 0);
}

/// Half of the dividend fits the signed type. Twice its quotient is then the true one, or one less.
Tensor divide_held_signed(const Tensor& a, const Tensor& b, DType dtype) {
  const Tensor half = a.bitwise_right_shift(1).bitwise_and(highest_signed(dtype));
  const Tensor even = half.div(b, "trunc").mul(2).masked_fill(b.lt(0), 0);
  return even.add(is_below(a.sub(even.mul(b)), b, dtype).logical_not());
}

Tensor floor_divide(const Tensor& a, const Tensor& b, DType dtype) {
  const Tensor is_zero = b.eq(0);
  const Tensor divisor = b.masked_fill(is_zero, 1);
  if (is_held_signed(dtype)) return divide_held_signed(a, divisor, dtype).masked_fill(is_zero, 0);
  if (dtype == DType::U8) return a.div(divisor, "floor").masked_fill(is_zero, 0);
  const Tensor negates = b.eq(-1);  // the lowest integer over -1 would trap
  return a.neg().where(negates, a.div(divisor.masked_fill(negates, 1), "floor")).masked_fill(is_zero, 0);
}

// ---- Floats

/// ATen's vector code gives NaN where the quotient is near overflow, so the dividend comes down in exact steps.
Tensor remainder(const Tensor& a, const Tensor& b) {
  if (a.scalar_type() == at::kFloat) return a.to(at::kDouble).fmod(b.to(at::kDouble)).to(at::kFloat);
  constexpr double step = 0x1p900;
  return a.fmod(b.mul(step).mul(step)).fmod(b.mul(step)).fmod(b);
}

Tensor extreme(Op op, const Tensor& a, const Tensor& b, DType dtype) {
  const Ranking ranking(dtype, op == Op::Min);
  return ranking.value(op == Op::Min ? ranking.rank(a).minimum(ranking.rank(b))
                                     : ranking.rank(a).maximum(ranking.rank(b)));
}

/// The operands are of no narrow float.
Tensor calculate(Op op, DType dtype, const Tensor& a, const Tensor& b, const Tensor& c) {
  switch (op) {
    case Op::Neg: return a.neg();
    case Op::Abs: return ir::is_unsigned(dtype) ? a : a.abs();
    case Op::Add: return a.add(b);
    case Op::Sub: return a.sub(b);
    case Op::Mul: return a.mul(b);
    case Op::Min:
    case Op::Max: return extreme(op, a, b, dtype);
    case Op::Eq: return a.eq(b);
    case Op::Ne: return a.ne(b);
    case Op::Lt: return is_below(a, b, dtype);
    case Op::Le: return ordered(a, dtype).le(ordered(b, dtype));
    case Op::FloorDiv: return floor_divide(a, b, dtype);
    case Op::Mod: return a.sub(floor_divide(a, b, dtype).mul(b)).masked_fill(b.eq(0), 0);
    case Op::Shl: return a.bitwise_left_shift(b);
    case Op::Shr: return shift_right(a, b, dtype);
    case Op::Not: return a.bitwise_not();
    case Op::And: return a.bitwise_and(b);
    case Op::Or: return a.bitwise_or(b);
    case Op::Xor: return a.bitwise_xor(b);
    case Op::Div: return a.div(b);
    case Op::Fmod: return remainder(a, b);
    case Op::Fma: return c.addcmul(a, b);
    case Op::Sqrt: return a.sqrt();
    case Op::Floor: return a.floor();
    case Op::Ceil: return a.ceil();
    case Op::Trunc: return a.trunc();
    case Op::Round: return a.round();
    case Op::Rsqrt: return a.rsqrt();
    case Op::Exp: return a.exp();
    case Op::Expm1: return a.expm1();
    case Op::Log: return a.log();
    case Op::Log1p: return a.log1p();
    case Op::Sin: return a.sin();
    case Op::Cos: return a.cos();
    case Op::Tanh: return a.tanh();
    case Op::Erf: return a.to(at::kDouble).erf().to(a.scalar_type());  // ATen's for F32 loses digits near 0
    case Op::Erfc: return a.erfc();
    case Op::Pow: return a.pow(b);
    case Op::Atan2: return a.atan2(b);
    default: fail(Error::Kind::Internal, "internal error: {} is no scalar operation", ir::info(op).name);
  }
}

}  // namespace

Tensor convert(const Tensor& x, DType from, DType to) {
  if (from == to) return x;
  if ((is_narrow_float(from) || is_narrow_float(to)) && from != DType::F32 && to != DType::F32) {
    return convert(convert(x, from, DType::F32), DType::F32, to);
  }
  if (to == DType::Bool) return x.ne(0);
  if (to == DType::F8E4M3) return to_e4m3(x);
  return ir::is_float(from) && ir::is_integer(to) ? saturate(x, from, to) : convert_natively(x, from, to);
}

Tensor apply(Op op, DType result, DType operand, const Operands& operands) {
  const auto& [a, b, c] = operands;
  if (op == Op::Select) return b.where(a, c);
  if (op == Op::Cast) return convert(a, operand, result);
  if (op == Op::Bitcast) return a.view(held_type(result));
  if (!is_narrow_float(operand)) return calculate(op, operand, a, b, c);
  const auto widen = [&](const Tensor& x) { return x.defined() ? convert(x, operand, DType::F32) : x; };
  const Tensor wide = calculate(op, DType::F32, widen(a), widen(b), widen(c));
  return ir::is_comparison(op) ? wide : convert(wide, DType::F32, result);
}

bool fuses_multiply_adds(at::Device device) {
  // The square of 1 + e has a term e * e that rounding loses. ATen has a loop for vectors, their tail, and strides.
  constexpr std::int64_t vectors_and_tail = 67;
  const auto keeps_last_term = [&](DType dtype, double e, std::int64_t stride) {
    const at::TensorOptions options = at::TensorOptions(device).dtype(native_type(dtype));
    const Tensor x = at::full({vectors_and_tail}, 1 + e, options).slice(0, 0, vectors_and_tail, stride);
    return apply(Op::Fma, dtype, dtype, {x, x, x.mul(-2).add(1)}).eq(e * e).all().item().toBool();
  };
  return std::ranges::all_of(std::array{1, 2}, [&](std::int64_t stride) {
    return keeps_last_term(DType::F32, 0x1p-13, stride) && keeps_last_term(DType::F64, 0x1p-30, stride);
  });
}

}  // namespace ingot::runtime::aten
