#include "codegen/schedule/ranges.hpp"

#include <algorithm>

#include "ir/access.hpp"

namespace ingot::codegen {

using ir::Index;
using ir::NodeId;
using ir::Op;
using kir::Value;

Index Ranges::variable(Value first, Value last, std::int64_t extent) {
  const Index index = writer_.variable(first, extent);
  for (const ir::Term& term : writer_.indices().sum(index).terms) spans_[term.atom] = b_.sub(last, first);
  return index;
}

bool Ranges::varies(const ir::Term& term) const {
  const ir::Atom& atom = writer_.indices().atom(term);
  return atom.kind == ir::Atom::Kind::Variable ? spans_.contains(term.atom) : varies(atom.of);
}

bool Ranges::varies(Index index) const {
  return std::ranges::any_of(writer_.indices().sum(index).terms, [&](const ir::Term& term) { return varies(term); });
}

std::optional<Truth> Ranges::truth(NodeId id, Index at) {
  const ir::Node& node = graph_[id];
  if (--budget_ < 0 || ir::needs_schedule(node.op)) return std::nullopt;
  if (const std::optional<Range> point = varies(at) ? std::nullopt : range(id, at))
    return Truth{point->low, b_.apply(Op::Not, {point->low})};
  if (ir::is_comparison(node.op)) return compare(node, at);
  if (ir::is_view(node.op)) return operand_truth(node, 0, at);
  if (node.op == Op::Cast) return is_nonzero(node, at);
  if (node.op == Op::Not) {
    const std::optional<Truth> opposite = operand_truth(node, 0, at);
    return opposite ? std::optional(Truth{opposite->never, opposite->always}) : std::nullopt;
  }
  return node.op == Op::And || node.op == Op::Or || node.op == Op::Select ? connect(node, at) : std::nullopt;
}

std::optional<Truth> Ranges::operand_truth(const ir::Node& node, int operand, Index at) {
  return truth(node.operand_ids[operand], ir::operand_index(writer_.indices(), graph_, node, operand, at));
}

// Some operands may decide without the others, as a causal mask does beside a stored one.
std::optional<Truth> Ranges::connect(const ir::Node& node, Index at) {
  const std::optional<Truth> first = operand_truth(node, 0, at), second = operand_truth(node, 1, at);
  if (!first && !second) return std::nullopt;
  const Truth unknown{b_.constant(DType::Bool, 0), b_.constant(DType::Bool, 0)};
  const Truth x = first.value_or(unknown), y = second.value_or(unknown);
  if (node.op != Op::Select) {
    return Truth{b_.apply(node.op, {x.always, y.always}),
                 b_.apply(node.op == Op::And ? Op::Or : Op::And, {x.never, y.never})};
  }
  const Truth z = operand_truth(node, 2, at).value_or(unknown);
  const auto chosen = [&](Value if_true, Value if_false) {
    return b_.select(x.always, if_true, b_.select(x.never, if_false, b_.both(if_true, if_false)));
  };
  return Truth{chosen(y.always, z.always), chosen(y.never, z.never)};
}

std::optional<Truth> Ranges::is_nonzero(const ir::Node& cast, Index at) {
  const DType from = graph_[cast.operand_ids[0]].dtype;
  if (from == DType::Bool) return operand_truth(cast, 0, at);
  const std::optional<Range> x = operand_range(cast, 0, at);
  if (!x) return std::nullopt;
  const Value zero = b_.constant(from, 0), is_positive = b_.less(zero, x->low), is_floored = b_.equal(x->low, zero);
  return Truth{b_.both(x->is_sound, is_positive), b_.both(x->is_sound, b_.both(is_floored, b_.equal(x->high, zero)))};
}

std::optional<Truth> Ranges::compare(const ir::Node& node, Index at) {
  const std::optional<Range> x = operand_range(node, 0, at), y = operand_range(node, 1, at);
  if (!x || !y) return std::nullopt;
  const auto at_most = [&](Value a, Value b) { return b_.apply(Op::Le, {a, b}); };
  Truth found;
  if (node.op == Op::Lt) {
    found = {b_.less(x->high, y->low), at_most(y->high, x->low)};
  } else if (node.op == Op::Le) {
    found = {at_most(x->high, y->low), b_.less(y->high, x->low)};
  } else {
    const Value coincide = at_most(x->high, y->low), are_apart = b_.less(x->high, y->low);
    found = {b_.both(coincide, at_most(y->high, x->low)), b_.apply(Op::Or, {are_apart, b_.less(y->high, x->low)})};
    if (node.op == Op::Ne) std::swap(found.always, found.never);
  }
  const Value is_sound = b_.both(x->is_sound, y->is_sound);
  return Truth{b_.both(is_sound, found.always), b_.both(is_sound, found.never)};
}

std::optional<Ranges::Range> Ranges::operand_range(const ir::Node& node, int operand, Index at) {
  return range(node.operand_ids[operand], ir::operand_index(writer_.indices(), graph_, node, operand, at));
}

std::optional<Ranges::Range> Ranges::range(NodeId id, Index at) {
  const ir::Node& node = graph_[id];
  if (--budget_ < 0 || ir::is_fp8(node.dtype)) return std::nullopt;
  if (!varies(at)) {
    const auto is_scheduled = [&](const fusion::Access& read) { return graph_[read.input].op != Op::Input; };
    if (std::ranges::any_of(fusion::reads(graph_, writer_.indices(), std::array{id}, at), is_scheduled))
      return std::nullopt;
    const Value value = evaluator_.evaluate(id, {at});
    return Range{value, value, {}};
  }
  if (node.op == Op::Iota) return index_range(at);
  if (ir::is_view(node.op)) return operand_range(node, 0, at);
  if (node.op == Op::Select && node.dtype != DType::Bool) return select(node, at);
  // A narrow integer could wrap all the way around.
  if (!ir::is_scalar(node.op) || node.arity() > 2 || (ir::size_of(node.dtype) < 4 && !ir::is_float(node.dtype)))
    return std::nullopt;
  const std::optional<Range> a = operand_range(node, 0, at), b = node.arity() == 1 ? a : operand_range(node, 1, at);
  std::optional<Range> result = a && b ? apply(node, *a, *b) : std::nullopt;
  if (result)
    result->is_sound = b_.both(b_.both(a->is_sound, b->is_sound),
                               b_.both(result->is_sound, b_.apply(Op::Le, {result->low, result->high})));
  return result;
}

// Sound only where the condition is decided, which is all that a triangle of ones needs.
std::optional<Ranges::Range> Ranges::select(const ir::Node& node, Index at) {
  const std::optional<Truth> condition = operand_truth(node, 0, at);
  const std::optional<Range> a = operand_range(node, 1, at), b = operand_range(node, 2, at);
  if (!condition || !a || !b) return std::nullopt;
  const Value from_a = b_.both(condition->always, a->is_sound), from_b = b_.both(condition->never, b->is_sound);
  return Range{b_.select(from_a, a->low, b->low), b_.select(from_a, a->high, b->high),
               b_.apply(Op::Or, {from_a, from_b})};
}

// A remainder is taken to have all its values, as it does where the rows of a block are the queries of several heads.
std::optional<Ranges::Range> Ranges::index_range(Index at) {
  ir::Indices& indices = writer_.indices();
  std::vector<std::pair<Value, std::int64_t>> reaches;
  for (const ir::Term& term : std::vector(indices.sum(at).terms)) {
    if (!varies(term)) continue;
    if (const auto span = spans_.find(term.atom); span != spans_.end()) {
      reaches.emplace_back(span->second, term.coefficient);
      continue;
    }
    const ir::Atom atom = indices.atom(term);
    if (atom.kind != ir::Atom::Kind::Digit || atom.modulus == 0 || atom.divisor != 1) return std::nullopt;
    at = indices.multiply_add(indices.modulo(atom.of, atom.modulus), -term.coefficient, at);
    reaches.emplace_back(writer_.size(atom.modulus - 1, Role::Extent), term.coefficient);
  }
  Value low = writer_.value(at), high = low;
  for (const auto& [span, step] : reaches) {
    Value& end = step < 0 ? low : high;
    end = b_.add(end, step == 1 ? span : b_.mul(span, writer_.size(step, Role::Stride)));
  }
  return Range{b_.cast(low, DType::I64), b_.cast(high, DType::I64), {}};
}

std::optional<Ranges::Range> Ranges::apply(const ir::Node& node, const Range& a, const Range& b) {
  const Op op = node.op;
  const auto ends = [&](Value b_low, Value b_high) {
    const Value low = b_.apply(op, {a.low, b_low});
    return Range{low, b_.apply(op, {a.high, b_high}), {}};
  };
  const Value zero = b_.constant(node.dtype, 0);
  switch (op) {
    case Op::Cast: return Range{b_.cast(a.low, node.dtype), b_.cast(a.high, node.dtype), {}};
    case Op::Add:
    case Op::Min:
    case Op::Max: return ends(b.low, b.high);
    case Op::Sub: return ends(b.high, b.low);
    case Op::Neg: return Range{b_.apply(op, {a.high}), b_.apply(op, {a.low}), {}};
    case Op::Abs: {
      if (ir::is_unsigned(node.dtype)) return a;
      const Value below = b_.apply(Op::Neg, {a.high}), above = b_.apply(Op::Neg, {a.low});
      return Range{b_.apply(Op::Max, {b_.apply(Op::Max, {a.low, below}), zero}), b_.apply(Op::Max, {a.high, above}),
                   b_.apply(Op::Le, {below, above})};
    }
    case Op::FloorDiv: {
      Range result = ends(b.low, b.low);
      result.is_sound = b_.both(b_.less(zero, b.low), b_.equal(b.low, b.high));
      return result;
    }
    default: return std::nullopt;
  }
}

}  // namespace ingot::codegen
