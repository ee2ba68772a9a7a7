#include "codegen/passes/fp8.hpp"

#include <algorithm>
#include <cmath>

#include "codegen/passes/expression.hpp"
#include "codegen/passes/rewrite.hpp"
#include "ir/fp8.hpp"

namespace ingot::codegen {
namespace {

using ir::Op;

constexpr int f32_fraction_bits = 23, f32_bias = 127;
constexpr int f32_infinity = 0x7f800000, f32_nan = 0x7fc00000;

struct Conversion : ir::Fp8Layout {
  int dropped_bits = f32_fraction_bits - fraction_bits;
  int rebias = (f32_bias - bias) << f32_fraction_bits;
  double least_subnormal = std::ldexp(1.0, 1 - bias - fraction_bits);

  Expression widen(Expression x) const {
    const Expression code = x.bitcast(DType::U8).cast(DType::U32);
    const Expression magnitude = code & (ir::fp8_sign - 1);
    const Expression subnormal = (magnitude.cast(DType::I32).cast(DType::F32) * least_subnormal).bitcast(DType::U32);
    Expression bits = select(magnitude < (1 << fraction_bits), subnormal, (magnitude << dropped_bits) + rebias);
    bits = select(magnitude > greatest, f32_nan, bits);
    if (has_infinity()) bits = select(magnitude.equals(greatest + 1), f32_infinity, bits);
    return (bits | ((code & ir::fp8_sign) << 24)).bitcast(DType::F32);
  }

  Expression narrow(Expression x, DType to) const {
    const Expression sign = (x.bitcast(DType::U32) >> 24) & ir::fp8_sign;
    const Expression magnitude = x.bitcast(DType::U32) & 0x7fffffff;
    const Expression normal = shift_right_to_even(magnitude - rebias, dropped_bits);
    // The last place of this number is worth the least subnormal, so a sum with it rounds as they do.
    const Expression pivot = x.like(std::ldexp(least_subnormal, f32_fraction_bits));
    const Expression subnormal = (abs(x) + pivot).bitcast(DType::U32) - pivot.bitcast(DType::U32);
    const Expression number =
        select(magnitude < rebias + (1 << f32_fraction_bits), subnormal, normal.apply(Op::Min, greatest + 1));
    return (select(magnitude > f32_infinity, nan, number) | sign).cast(DType::U8).bitcast(to);
  }
};

kir::Value expand_cast(kir::Builder& b, const kir::Instruction& instruction, kir::Type result) {
  Expression x{&b, instruction.operands[0]};
  if (instruction.op != Op::Cast || (!ir::is_fp8(x.dtype()) && !ir::is_fp8(result.dtype))) return {};
  if (ir::is_fp8(x.dtype())) x = Conversion{ir::fp8_layout(x.dtype())}.widen(x);
  if (!ir::is_fp8(result.dtype)) return x.cast(result.dtype).value;
  return Conversion{ir::fp8_layout(result.dtype)}.narrow(x.cast(DType::F32), result.dtype).value;
}

kir::Value drop_idle_bitcast(kir::Builder& b, const kir::Instruction& instruction, kir::Type result) {
  const kir::Value x = instruction.operands[0];
  return instruction.op == Op::Bitcast && b.type(x) == result ? x : kir::Value{};
}

void hold_as_bytes(auto& typed) {
  for (auto& each : typed) {
    if (ir::is_fp8(each.dtype)) each.dtype = DType::U8;
  }
}

}  // namespace

kir::Kernel expand_fp8(const kir::Kernel& kernel) {
  const bool has_values = std::ranges::any_of(kernel.types, ir::is_fp8, &kir::Type::dtype);
  kir::Kernel result = has_values ? rewrite(kernel, expand_cast) : kernel;
  hold_as_bytes(result.types);
  hold_as_bytes(result.parameters);
  hold_as_bytes(result.workgroup_arrays);
  return has_values ? rewrite(result, drop_idle_bitcast) : result;
}

}  // namespace ingot::codegen
