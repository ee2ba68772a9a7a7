#include "codegen/schedule/gpu/attention/hopper/exponents.hpp"

#include <limits>
#include <numbers>

namespace ingot::codegen::gpu::hopper {

using ir::NodeId;
using ir::Op;
using kir::Value;

Exponents::Exponents(KernelWriter& writer, const Attention& attention)
    : writer_(writer),
      b_(writer.builder()),
      graph_(writer.problem().graph()),
      attention_(attention),
      is_in_base_two_(attention.has_softmax() && is_scaled(attention.parts.weights)) {}

// Of a product or a selection whose other operand is a constant; else -1.
int Exponents::varying_operand(const ir::Node& node) const {
  const int last = node.arity() - 1;
  if (ir::is_constant(graph_[node.operand_ids[last]].op)) return last - 1;
  return ir::is_constant(graph_[node.operand_ids[last - 1]].op) ? last : -1;
}

// Whether a node is a multiple of something, but for masks.
bool Exponents::is_scaled(NodeId id) const {
  const ir::Node& node = graph_[id];
  if (!ir::is_float(node.dtype) || node.size() != attention_.scores.front().size()) return false;
  if (node.op == Op::Cast || node.op == Op::Reshape) return is_scaled(node.operand_ids[0]);
  if ((node.op != Op::Mul && node.op != Op::Select) || varying_operand(node) < 0) return false;
  return node.op == Op::Mul || is_scaled(node.operand_ids[varying_operand(node)]);
}

// The lowest finite number, as some masks use it, stays finite.
Value Exponents::rebased(Value x) {
  x = b_.cast(x, DType::F32);
  const Value lowest = b_.real(DType::F32, std::numeric_limits<float>::lowest());
  return b_.select(b_.less(x, lowest), x,
                   b_.apply(Op::Max, {b_.mul(x, b_.real(DType::F32, std::numbers::log2e)), lowest}));
}

// A node that `is_scaled`, in base two, plus what may be absent.
Value Exponents::rebased(Evaluator& evaluator, NodeId id, const Position& at, Value plus) {
  const ir::Node& node = graph_[id];
  if (node.arity() == 1) return rebased(evaluator, node.operand_ids[0], at, plus);
  const int varying = varying_operand(node), other = 2 * node.arity() - 3 - varying;
  const Value constant = rebased(evaluator.operand(node, other, at));
  if (node.op == Op::Mul) {
    const Value x = b_.cast(evaluator.operand(node, varying, at), DType::F32);
    return plus ? b_.apply(Op::Fma, {x, constant, plus}) : b_.mul(x, constant);
  }
  const Value passed = rebased(evaluator, node.operand_ids[varying], at, plus),
              fill = plus ? b_.add(constant, plus) : constant;
  const bool is_assumed = evaluator.evaluate(id, at) == evaluator.operand(node, varying, at);
  return is_assumed
             ? passed
             : b_.select(evaluator.operand(node, 0, at), varying == 1 ? passed : fill, varying == 1 ? fill : passed);
}

Value Exponents::power_of_two(Value x) { return b_.apply(Op::Pow, {b_.real(DType::F32, 2), x}, true); }

Value Exponents::weigh(Evaluator& evaluator, const Position& at, const kir::Values& sums) {
  attention_.bind_scores(b_, evaluator, sums);
  if (attention_.parts.is_chain) return evaluator.evaluate(attention_.parts.weights, at);
  if (is_in_base_two_) return rebased(evaluator, attention_.parts.weights, at, {});
  for (const NodeId id : attention_.parts.inner) {
    if (attention_.has_softmax() || graph_[id].op != Op::Exp) continue;
    const ir::Node& shifted = graph_[graph_[id].operand_ids[0]];
    if (shifted.op != Op::Sub || !is_scaled(shifted.operand_ids[0])) continue;
    // The shift of a row that is all masked is the lowest number.
    const Value lowered =
        b_.mul(b_.cast(evaluator.operand(shifted, 1, at), DType::F32), b_.real(DType::F32, -std::numbers::log2e));
    const Value finite = b_.apply(Op::Min, {lowered, b_.real(DType::F32, std::numeric_limits<float>::max())});
    evaluator.bind(id, at, power_of_two(rebased(evaluator, shifted.operand_ids[0], at, finite)));
  }
  return attention_.weigh(writer_, evaluator, at, sums);
}

Value Exponents::shift(Value peak) {
  if (!is_in_base_two_) return attention_.shift(b_, peak);
  return b_.apply(Op::Max, {peak, rebased(attention_.shift(b_, attention_.nothing(b_)))});
}

Value Exponents::exponential(Value x, Value shift) {
  const Value below = b_.sub(x, shift);
  return power_of_two(is_in_base_two_ ? below : b_.mul(below, b_.real(DType::F32, std::numbers::log2e)));
}

Value Exponents::exponential(Evaluator& evaluator, const Position& at, const kir::Values& sums, Value shift) {
  const Value lowered = b_.mul(shift, b_.real(DType::F32, is_in_base_two_ ? -1 : -std::numbers::log2e));
  if (!is_in_base_two_) {
    const Value logits = attention_.weigh(writer_, evaluator, at, sums);
    return power_of_two(b_.apply(Op::Fma, {logits, b_.real(DType::F32, std::numbers::log2e), lowered}));
  }
  attention_.bind_scores(b_, evaluator, sums);
  return power_of_two(rebased(evaluator, attention_.parts.weights, at, lowered));
}

Value Exponents::natural(Value peak) {
  return is_in_base_two_ ? b_.mul(peak, b_.real(DType::F32, std::numbers::ln2)) : peak;
}

}  // namespace ingot::codegen::gpu::hopper
