#include "codegen/passes/expression.hpp"
#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

namespace ingot::codegen {
namespace {

using ir::Op;

constexpr int half_sign = 0x8000;
constexpr int bf16_dropped_bits = 16;
constexpr int bf16_nan = 0x7fc0;
constexpr int f16_dropped_bits = 23 - 10;
constexpr int f16_rebias = (127 - 15) << 23;
constexpr int f16_least_normal = 0x400;
constexpr int f16_infinity = 0x7c00;
constexpr int f16_nan = 0x7e00;
constexpr int f32_infinity = 0x7f800000;

Expression bits_of_half(Expression x) { return x.bitcast(DType::U16).cast(DType::U32); }
Expression half_from_bits(Expression bits, DType dtype) { return bits.cast(DType::U16).bitcast(dtype); }

Expression widen_bf16(Expression x) { return (bits_of_half(x) << bf16_dropped_bits).bitcast(DType::F32); }

Expression narrow_to_bf16(Expression x) {
  const Expression rounded = shift_right_to_even(x.bitcast(DType::U32), bf16_dropped_bits);
  return half_from_bits(select(is_nan(x), bf16_nan, rounded), DType::BF16);
}

Expression widen_f16(Expression x) {
  const Expression sign = (bits_of_half(x) & half_sign) << 16;
  const Expression magnitude = bits_of_half(x) & (half_sign - 1);
  const Expression moved = magnitude << f16_dropped_bits;
  const Expression subnormal = (magnitude.cast(DType::I32).cast(DType::F32) * 0x1p-24).bitcast(DType::U32);
  const Expression finite = select(magnitude < f16_least_normal, subnormal, moved + f16_rebias);
  return (select(magnitude < f16_infinity, finite, moved | f32_infinity) | sign).bitcast(DType::F32);
}

Expression narrow_to_f16(Expression x) {
  const Expression sign = (x.bitcast(DType::U32) >> 16) & half_sign;
  const Expression magnitude = abs(x);
  const Expression normal = shift_right_to_even(magnitude.bitcast(DType::U32) - f16_rebias, f16_dropped_bits);
  // The last place of 0.5 is worth the least subnormal, so this sum rounds as they do.
  const Expression subnormal = (magnitude + 0.5).bitcast(DType::U32) - x.like(0.5).bitcast(DType::U32);
  const Expression number = select(magnitude < 0x1p-14, subnormal, normal.apply(Op::Min, f16_infinity));
  return half_from_bits(select(is_nan(x), f16_nan, number) | sign, DType::F16);
}

struct HalfRule {
  bool keep_f16_casts, keep_f16_arithmetic;

  Expression widen(Expression x) const {
    if (x.dtype() == DType::BF16) return widen_bf16(x);
    if (x.dtype() != DType::F16) return x;
    return keep_f16_casts ? x.cast(DType::F32) : widen_f16(x);
  }

  Expression convert(Expression x, DType to) const {
    if (to == DType::BF16) return narrow_to_bf16(x.cast(DType::F32));
    if (to != DType::F16) return x.cast(to);
    return keep_f16_casts ? x.cast(DType::F32).cast(to) : narrow_to_f16(x.cast(DType::F32));
  }

  kir::Value operator()(kir::Builder& b, const kir::Instruction& instruction, kir::Type result) const {
    const Op op = instruction.op;
    if (op == Op::Select || op == Op::Bitcast) return {};
    if (keep_f16_arithmetic && result.dtype == DType::F16 && (op == Op::Add || op == Op::Sub || op == Op::Mul))
      return {};
    if (!ir::is_half(result.dtype) && !ir::is_half(b.type(instruction.operands[0]).dtype)) return {};
    kir::Values operands = instruction.operands;
    for (kir::Value& operand : operands) operand = widen({&b, operand}).value;
    const bool approximate = instruction.approximate && ir::is_inexact(op);
    return convert({&b, op == Op::Cast ? operands[0] : b.apply(op, operands, approximate)}, result.dtype).value;
  }
};

}  // namespace

kir::Kernel expand_half_types(const kir::Kernel& kernel, bool keep_f16_casts, bool keep_f16_arithmetic) {
  return rewrite(kernel, HalfRule{keep_f16_casts, keep_f16_arithmetic});
}

}  // namespace ingot::codegen
