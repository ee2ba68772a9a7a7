#include "codegen/passes/functions.hpp"
#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

namespace ingot::codegen {
namespace {

using ir::Op;

kir::Value expand(kir::Builder& b, const kir::Instruction& instruction, kir::Type result) {
  const Expression x{&b, instruction.operands.front()};
  const Expression y{&b, instruction.operands.back()};
  const bool rough = instruction.approximate;
  switch (instruction.op) {
    case Op::Rsqrt: return (x.like(1) / x.apply(Op::Sqrt)).value;
    case Op::Fmod: return functions::fmod(x, y).value;
    case Op::Exp: return functions::exp(x, rough).value;
    case Op::Expm1: return functions::expm1(x, rough).value;
    case Op::Log: return functions::log(x, rough).value;
    case Op::Log1p: return functions::log1p(x, rough).value;
    case Op::Tanh: return functions::tanh(x, rough).value;
    case Op::Atan2: return functions::atan2(x, y).value;
    default: break;
  }
  if (result.dtype == DType::F64 && (instruction.op == Op::Sin || instruction.op == Op::Cos))
    return functions::f64::unless_large(instruction.op, x).value;
  if (result.dtype != DType::F32) return {};
  switch (instruction.op) {
    case Op::Sin: return functions::sin(x).value;
    case Op::Cos: return functions::cos(x).value;
    case Op::Erf: return functions::erf(x, rough).value;
    case Op::Erfc: return functions::erfc(x, rough).value;
    case Op::Pow: return functions::pow(x, y).value;
    default: return {};
  }
}

kir::Value expand_library_call(kir::Builder& b, const kir::Instruction& instruction, kir::Type result) {
  const Expression x{&b, instruction.operands.front()};
  const Expression y{&b, instruction.operands.back()};
  if (result.dtype != DType::F64) return {};
  switch (instruction.op) {
    case Op::Sin: return functions::f64::sin(x).value;
    case Op::Cos: return functions::f64::cos(x).value;
    case Op::Erf: return functions::f64::erf(x).value;
    case Op::Erfc: return functions::f64::erfc(x).value;
    case Op::Pow: return functions::f64::pow(x, y).value;
    default: return {};
  }
}

}  // namespace

kir::Kernel expand_library_math(const kir::Kernel& kernel) { return rewrite(kernel, expand_library_call); }

kir::Kernel expand_math(const kir::Kernel& kernel, bool keep_instructions) {
  return rewrite(kernel, [&](kir::Builder& b, const kir::Instruction& instruction, kir::Type result) {
    const Op op = instruction.op;
    if (keep_instructions && result.dtype == DType::F32) {
      if (instruction.approximate && (op == Op::Exp || op == Op::Log || op == Op::Rsqrt)) return kir::Value{};
      if (op == Op::Exp) return functions::exp_by_instruction({&b, instruction.operands[0]}).value;
    }
    return expand(b, instruction, result);
  });
}

}  // namespace ingot::codegen
