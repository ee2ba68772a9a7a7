#include "codegen/schedule/evaluator.hpp"

#include <algorithm>
#include <numeric>

#include "codegen/schedule/random.hpp"
#include "codegen/schedule/unpack.hpp"
#include "ir/access.hpp"

namespace ingot::codegen {
namespace {

using ir::Op;
using kir::Value;

// A range, or with `may_subtract` the difference of two, in the index type. Absent for anything else.
Value as_index(KernelWriter& writer, ir::NodeId id, ir::Index at, bool may_subtract) {
  const ir::Graph& graph = writer.problem().graph();
  const ir::Node& node = graph[id];
  const auto operand = [&](int number, bool may) {
    return as_index(writer, node.operand_ids[number], ir::operand_index(writer.indices(), graph, node, number, at),
                    may);
  };
  if (node.op == Op::Iota) return writer.value(at);
  if (ir::is_view(node.op)) return operand(0, may_subtract);
  if (node.op != Op::Sub || !may_subtract) return {};
  const Value a = operand(0, false), b = operand(1, false);
  return a && b ? writer.builder().sub(a, b) : Value{};
}

// Ranges are I64, which GPUs are slow to compare and to convert, and masks and biases do so for every element.
Value on_narrow_ranges(KernelWriter& writer, const ir::Node& node, ir::Index at) {
  if (node.op != Op::Cast && !ir::is_comparison(node.op)) return {};
  kir::Values operands;
  for (int k = 0; k < node.arity(); ++k) {
    if (writer.problem().graph()[node.operand_ids[k]].dtype != DType::I64) return {};
    operands.push_back(as_index(writer, node.operand_ids[k],
                                ir::operand_index(writer.indices(), writer.problem().graph(), node, k, at), true));
    if (!operands.back()) return {};
  }
  return node.op == Op::Cast ? writer.builder().cast(operands[0], node.dtype)
                             : writer.builder().apply(node.op, operands);
}

}  // namespace

CheckedIndex check_index(KernelWriter& writer, ir::NodeId id, Value given, std::int64_t extent, const Mask& mask) {
  kir::Builder& b = writer.builder();
  const DType dtype = b.type(given).dtype, bits = dtype == DType::I32 ? DType::U32 : DType::U64;
  const Value limit = b.cast(writer.size(extent, Role::Extent), dtype);
  const Value wrapped = b.select(b.less(given, 0), b.add(given, limit), given);
  const Value is_inside = b.less(b.cast(wrapped, bits), b.cast(limit, bits));
  const Value is_fault = b.any_lane(b.both(b.apply(Op::Not, {is_inside}), mask.finest()));
  b.store(writer.flag(id), writer.integer(0), b.integer(DType::U32, 1), 1, is_fault);
  return {b.cast(wrapped, writer.index_type()), is_inside};
}

// The planner bounds a kernel's operations, and with them the depth of this recursion.
Value Evaluator::evaluate(ir::NodeId id, const Position& at) {
  for (const Mask& mask : {at.mask, Mask{}}) {
    const auto found = known_.find(key(id, {at.index, mask}));
    if (found != known_.end() && writer_.builder().is_visible(found->second)) return found->second;
  }
  const Value value = compute(id, at);
  return known_[key(id, at)] = value;
}

void Evaluator::store(std::span<const ir::NodeId> outputs, std::span<const Position> positions) {
  for (const Position& at : positions) {
    for (const ir::NodeId output : outputs) evaluate(output, at);
  }
  for (const Position& at : positions) {
    for (const ir::NodeId output : outputs) writer_.store(writer_.buffer(output), at, evaluate(output, at));
  }
}

Value Evaluator::compute(ir::NodeId id, const Position& at) {
  const ir::Node& node = graph_[id];
  if (const auto chosen = chosen_.find(id); chosen != chosen_.end()) return operand(node, chosen->second, at);
  if (ir::is_scalar(node.op)) return scalar(id, at);
  if (ir::is_view(node.op)) return operand(node, 0, at);
  switch (node.op) {
    case Op::Input: return shares_loads_ ? shared_load(id, at) : writer_.load(writer_.buffer(id), at);
    case Op::Number: return writer_.number(id);
    case Op::Literal: return writer_.builder().constant(node.dtype, node.bits);
    case Op::Iota: return writer_.builder().cast(writer_.value(at.index), node.dtype);
    case Op::RandomBits: {
      const Value seed = operand(node, 0, at);
      return random_bits(writer_, node.dtype, seed, operand(node, 1, at), at.index);
    }
    case Op::Concat: return concat(node, at);
    case Op::Gather: return gather(id, at);
    default: return rows_.at(id);
  }
}

Value Evaluator::shared_load(ir::NodeId input, const Position& at) {
  ir::Indices& indices = writer_.indices();
  kir::Builder& b = writer_.builder();
  std::int64_t lanes = std::gcd(writer_.widest_lanes(input), graph_[input].size());
  for (const ir::Term& term : indices.sum(at.index).terms) lanes = std::gcd(lanes, term.coefficient);
  const auto lane = static_cast<int>(indices.sum(at.index).constant & (lanes - 1)), count = static_cast<int>(lanes);
  const ir::Index first = indices.add(at.index, -lane);
  Value& vector = vectors_[key(input, {first, at.mask})];
  if (!vector || !b.is_visible(vector))
    vector = b.load(writer_.buffer(input), writer_.value(first), count, count, at.mask.any);
  return b.extract(vector, lane);
}

Value Evaluator::operand(const ir::Node& node, int number, const Position& at) {
  const ir::NodeId id = node.operand_ids[number];
  const ir::Index index = ir::operand_index(writer_.indices(), graph_, node, number, at.index);
  if (graph_[id].size() > 1) return evaluate(id, {index, at.mask});
  // A single element is the same for all, but for threads past the last row, whose results are no valid indices.
  const bool may_fault = !rows_.empty() && std::ranges::any_of(graph_.nodes, ir::checks_indices, &ir::Node::op);
  return evaluate(id, {index, {may_fault ? at.mask.any : Value{}}});
}

Value Evaluator::scalar(ir::NodeId id, const Position& at) {
  kir::Builder& b = writer_.builder();
  const ir::Node& node = graph_[id];
  if (const Value narrow = on_narrow_ranges(writer_, node, at.index)) return narrow;
  if (const std::optional<Scaled> packed = unpack(writer_, *this, id, at)) return b.mul(packed->levels, packed->scale);
  // A half type's tanh is one instruction.
  const bool is_wide = widened_.contains(id) && node.op != Op::Bitcast && node.op != Op::Tanh;
  const auto working = [&](DType dtype) { return is_wide && ir::is_half(dtype) ? DType::F32 : dtype; };
  kir::Values operands;
  for (int k = 0; k < node.arity(); ++k)
    operands.push_back(b.cast(operand(node, k, at), working(graph_[node.operand_ids[k]].dtype)));
  if (node.op == Op::Cast) return b.cast(operands[0], working(node.dtype));
  if (node.op == Op::Bitcast) return b.bitcast(operands[0], node.dtype);
  return b.apply(node.op, operands, node.approximate || working(node.dtype) != node.dtype);
}

Value Evaluator::concat(const ir::Node& node, const Position& at) {
  ir::Indices& indices = writer_.indices();
  kir::Builder& b = writer_.builder();
  const ir::Below first = ir::in_first_part(indices, graph_, node, at.index);
  if (const std::optional<int> known = ir::known_part(indices, first)) return operand(node, *known, at);

  const Value along = writer_.value(first.index);
  const Value is_first = b.less(along, writer_.size(first.bound, Role::Extent));
  const auto side = [&](int number) { return [&, number] { return kir::Values{operand(node, number, at)}; }; };
  if (indices.lanes(first.index) == ir::Lanes::Uniform && !shares_loads_)
    return b.choose(is_first, side(0), side(1)).front();

  const ir::Index coordinate = ir::coordinate(indices, at.index, node.shape, node.axis);
  const bool is_run = indices.lanes(coordinate) == ir::Lanes::Consecutive;
  const auto part = [&](int number) {
    return is_run ? part_of_run(node, number, at, coordinate) : operand(node, number, at);
  };
  const Value left = part(0);
  return b.select(is_first, left, part(1));
}

// A run across the seam is a masked run of each operand, where clamping its lanes would take two gathers.
Value Evaluator::part_of_run(const ir::Node& concat, int number, const Position& at, ir::Index along) {
  kir::Builder& b = writer_.builder();
  const ir::NodeId id = concat.operand_ids[number];
  const std::int64_t extent = graph_[id].shape[concat.axis];
  if (extent == 1) return operand(concat, number, at);

  const int lanes = writer_.lanes(along);
  const Value first =
      writer_.first_lane(writer_.indices().add(along, number == 0 ? 0 : extent - concat.shape[concat.axis]));
  const Mask inside = writer_.run_mask(first, lanes, writer_.size(extent, Role::Extent), at.mask.finest(), true);
  const Value overlaps =
      b.both(b.less(first, writer_.size(extent, Role::Extent)), b.less(writer_.integer(-lanes), first));
  const ir::Index index =
      ir::joined_index(writer_.indices(), graph_, concat, number, at.index, writer_.run(first, lanes, extent));
  const auto compute_part = [&] { return kir::Values{evaluate(id, {index, {{}, inside.lanes}})}; };
  const auto nothing = [&] { return kir::Values{b.constant(concat.dtype, 0)}; };
  return b.choose(b.both(at.mask.any, overlaps), compute_part, nothing).front();
}

// An index out of range reads element 0 in its place.
Value Evaluator::gather(ir::NodeId id, const Position& at) {
  kir::Builder& b = writer_.builder();
  const ir::Node& node = graph_[id];
  const std::int64_t extent = graph_[node.operand_ids[0]].shape[node.axis];

  const bool is_narrow = graph_[node.operand_ids[1]].dtype == DType::I32 && writer_.index_type() == DType::I32;
  const Value given = b.cast(operand(node, 1, at), is_narrow ? DType::I32 : DType::I64);
  const auto [wrapped, is_inside] = check_index(writer_, id, given, extent, at.mask);
  const Value chosen = b.select(is_inside, wrapped, writer_.integer(0));
  const ir::Index index =
      ir::gathered_index(writer_.indices(), graph_, node, at.index, writer_.variable(chosen, extent));
  return evaluate(node.operand_ids[0], {index, at.mask});
}

}  // namespace ingot::codegen
