#include "codegen/schedule/update.hpp"

#include <utility>

#include "codegen/schedule/scan.hpp"
#include "ir/access.hpp"

namespace ingot::codegen {

using ir::Op;
using kir::Value;

Schedule copy_base(const Problem& problem) {
  fusion::Optimization copy = problem.optimization;
  copy.graph.nodes[copy.anchor].op = Op::Reshape;
  ir::NodeId source = std::exchange(copy.anchor, ir::no_node);
  Schedule result = schedule({copy, problem.target, problem.sizes});
  while (copy.graph[source].op == Op::Reshape) source = copy.graph[source].operand_ids[0];
  if (copy.graph[source].op == Op::Input) result.launches.front().copies = source;
  return result;
}

bool shares_indices(const Problem& problem) {
  const ir::Graph& graph = problem.graph();
  const Lines from = operand_lines(problem);
  if (from.inner == 1) return false;
  ir::Indices indices;
  const ir::Index row = indices.variable(from.outer * from.length);
  const ir::Index at = indices.multiply_add(row, from.inner, indices.variable(from.inner, ir::Lanes::Consecutive));
  const ir::Element index = ir::behind_views(indices, graph, {anchor_of(problem).operand_ids[1], at});
  return indices.lanes(index.at) == ir::Lanes::Uniform;
}

// Integers add up to the same in any order.
bool must_keep_order(const Problem& problem) {
  const ir::Node& update = anchor_of(problem);
  return problem.is_deterministic && (update.op == Op::Scatter || ir::is_float(update.dtype));
}

kir::Memory copies_of_result(KernelWriter& writer, std::int64_t count, bool written) {
  const ir::Node& update = anchor_of(writer.problem());
  return writer.scratch(0, update.dtype, count * copy_pitch(writer.problem()), written);
}

std::int64_t copy_pitch(const Problem& problem) {
  constexpr std::int64_t line_bytes = 128;
  const ir::Node& update = anchor_of(problem);
  return ir::round_up(update.bytes(), line_bytes) / ir::size_of(update.dtype);
}

std::int64_t bytes_of_copies(const Problem& problem, std::int64_t count) {
  return count * copy_pitch(problem) * ir::size_of(anchor_of(problem).dtype);
}

Value adding_identity(KernelWriter& writer) {
  return Accumulator(writer.builder(), Op::CumSum, anchor_of(writer.problem()).dtype).identity();
}

Destination find_destination(KernelWriter& writer, Evaluator& evaluator, const Position& at) {
  kir::Builder& b = writer.builder();
  const Problem& problem = writer.problem();
  const Lines from = operand_lines(problem), to = result_lines(problem);

  const Value given = b.cast(evaluator.evaluate(anchor_of(problem).operand_ids[1], at), DType::I64);
  const auto [along, is_inside] = check_index(writer, problem.optimization.anchor, given, to.length, at.mask);

  Mask mask = at.mask;
  const bool is_uniform = b.type(is_inside).lanes == 1;
  if (!is_uniform || mask.lanes) mask.lanes = b.both(mask.finest(), is_inside);
  if (is_uniform) mask.any = b.both(mask.any, is_inside);

  ir::Indices& indices = writer.indices();
  const ir::Index outer = indices.divide(at.index, from.length * from.inner);
  const ir::Index row = indices.multiply_add(outer, to.length, writer.variable(along, to.length));
  return {along, {indices.multiply_add(row, to.inner, indices.modulo(at.index, from.inner)), mask}};
}

}  // namespace ingot::codegen
