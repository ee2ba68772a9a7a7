#include <array>
#include <numbers>

#include "codegen/approximations.hpp"
#include "codegen/passes/expression.hpp"
#include "codegen/passes/passes.hpp"
#include "codegen/passes/rewrite.hpp"

namespace ingot::codegen {
namespace {

using ir::Op;

constexpr auto log_erfc = [] {
  std::array terms = log2_erfc;
  for (double& term : terms) term *= std::numbers::ln2;
  return terms;
}();

Expression exp(Expression x) { return x.approximate(Op::Exp); }
Expression reciprocal(Expression x) { return x.like(1).approximate(Op::Div, x); }

Expression expm1(Expression x) { return select(abs(x) < series_end, x * fma(x, 0.5, 1), exp(x) - 1); }

Expression log(Expression x, Expression x_minus_1) {
  return select(abs(x_minus_1) < series_end, x_minus_1 * fma(x_minus_1, -0.5, 1), x.approximate(Op::Log));
}

Expression tanh(Expression x) {
  return select(abs(x) < tanh_series_end, x * fma(x * x, -1.0 / 3, 1), fma(reciprocal(exp(x * 2) + 1), -2, 1));
}

Expression erfc(Expression x) {
  const Expression tail = exp(polynomial(abs(x), log_erfc) * abs(x));
  return select(x < 0, x.like(2) - tail, tail);
}

kir::Value approximate(kir::Builder& b, const kir::Instruction& instruction, kir::Type result) {
  if (!instruction.approximate || result.dtype != DType::F32) return {};
  const Expression x{&b, instruction.operands.front()};
  switch (instruction.op) {
    case Op::Div: return (x * reciprocal(x.with(instruction.operands[1]))).value;
    case Op::Expm1: return expm1(x).value;
    case Op::Log: return log(x, x - 1).value;
    case Op::Log1p: return log(x + 1, x).value;
    case Op::Tanh: return tanh(x).value;
    case Op::Erfc: return erfc(x).value;
    default: return {};
  }
}

}  // namespace

kir::Kernel approximate_math(const kir::Kernel& kernel) { return rewrite(kernel, approximate); }

}  // namespace ingot::codegen
