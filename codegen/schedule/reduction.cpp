#include "codegen/schedule/reduction.hpp"

#include <algorithm>
#include <limits>

#include "ir/access.hpp"
#include "ir/combining.hpp"

namespace ingot::codegen {
namespace {

using ir::Op;
using kir::Value;
using kir::Values;

constexpr double infinity = std::numeric_limits<double>::infinity();

ir::Bits identity_of(Op op, DType dtype) {
  switch (op) {
    case Op::Sum: return 0;
    case Op::Prod: return ir::from_integer(1, dtype);
    case Op::ReduceMin:
    case Op::ArgMin: return ir::from_double(infinity, dtype);
    default: return dtype == DType::Bool ? 0 : ir::from_double(-infinity, dtype);
  }
}

// Whether extreme `x` strictly beats `y`. NaN beats every number.
Value beats(kir::Builder& b, Op op, Value x, Value y) {
  const Value yields = op == Op::ArgMin ? b.apply(Op::Le, {y, x}) : b.apply(Op::Le, {x, y});
  return b.both(b.apply(Op::Not, {yields}), ir::is_float(b.type(x).dtype) ? b.equal(y, y) : Value{});
}

// Two numbers of half types have a product that F32 holds, so fusing it with an addition changes nothing.
bool is_exact_product(const ir::Graph& graph, const ir::Node& node) {
  const auto is_widened = [&](ir::NodeId id) {
    while (ir::is_view(graph[id].op)) id = graph[id].operand_ids[0];
    return graph[id].op == Op::Cast && ir::is_half(graph[graph[id].operand_ids[0]].dtype);
  };
  return node.op == Op::Mul && node.dtype == DType::F32 && std::ranges::all_of(node.operands(), is_widened);
}

}  // namespace

Centring::Part Reducer::Follower::part_of(const Values& state) const {
  return {state[leader_slot], state[slot], slots > 1 ? state[slot + 1] : Value{}};
}

void Reducer::Follower::append(Values& state, const Centring::Part& part) const {
  state.push_back(part.sum);
  if (slots > 1) state.push_back(part.count);
}

Reducer::Reducer(KernelWriter& writer, std::vector<ir::NodeId> reductions, std::span<const CentredSum> centred)
    : writer_(writer), graph_(writer.problem().graph()), reductions_(std::move(reductions)) {
  std::map<ir::NodeId, std::size_t> slot_of;
  for (const ir::NodeId id : reductions_) {
    slot_of[id] = dtypes_.size();
    dtypes_.push_back(graph_[graph_[id].operand_ids[0]].dtype);
    identities_.push_back(identity_of(graph_[id].op, dtypes_.back()));
    if (!ir::is_arg_reduction(graph_[id].op)) continue;
    dtypes_.push_back(writer.index_type());
    identities_.push_back(ir::from_double(infinity, writer.index_type()));
  }
  for (const CentredSum& each : centred) {
    const auto slots = static_cast<std::size_t>(each.slots(graph_));
    followers_.push_back({each, slot_of.at(each.leader), dtypes_.size(), slots});
    dtypes_.insert(dtypes_.end(), slots, graph_[each.sum].dtype);
    identities_.insert(identities_.end(), slots, 0);
  }
}

Values Reducer::identity(int lanes) const {
  kir::Builder& b = writer_.builder();
  Values state;
  for (std::size_t i = 0; i < dtypes_.size(); ++i)
    state.push_back(b.splat(b.constant(dtypes_[i], identities_[i]), lanes));
  return state;
}

Values Reducer::unmasked_element(Evaluator& evaluator, const Position& at, ir::Index column, int lanes) const {
  kir::Builder& b = writer_.builder();
  Values state;
  for (const ir::NodeId id : reductions_) {
    state.push_back(b.splat(evaluator.evaluate(graph_[id].operand_ids[0], at), lanes));
    if (ir::is_arg_reduction(graph_[id].op)) state.push_back(b.splat(writer_.value(column), lanes));
  }
  return state;
}

Values Reducer::element(Evaluator& evaluator, const Position& at, ir::Index column, int lanes) const {
  return keep_if(at.mask.finest(), unmasked_element(evaluator, at, column, lanes));
}

Values Reducer::folded_element(Evaluator& evaluator, const Position& at, ir::Index column, int lanes) const {
  const Values whole = unmasked_element(evaluator, at, column, lanes);
  Values folded;
  for (int lane = 0; lane < lanes; ++lane) {
    Values one;
    for (const Value value : whole) one.push_back(writer_.builder().extract(value, lane));
    folded = lane == 0 ? one : extend(folded, one);
  }
  return keep_if(at.mask.any, std::move(folded));
}

Values Reducer::add(const Values& state, Evaluator& evaluator, const Position& at, ir::Index column) const {
  const ir::Node &reduction = graph_[reductions_.front()], &term = graph_[reduction.operand_ids[0]];
  if (reductions_.size() > 1 || reduction.op != Op::Sum || !is_exact_product(graph_, term))
    return combine(state, unmasked_element(evaluator, at, column, writer_.lanes(at.index)));
  const auto factor = [&](int k) {
    return evaluator.evaluate(term.operand_ids[k],
                              {ir::operand_index(writer_.indices(), graph_, term, k, at.index), at.mask});
  };
  return {writer_.builder().apply(Op::Fma, {factor(0), factor(1), state[0]})};
}

Values Reducer::centre(Values state, Evaluator& evaluator, std::span<const Position> block, int lanes) const {
  for (const Follower& each : followers_)
    each.append(state, Centring(writer_, each.centred).of_block(evaluator, block, lanes, state[each.leader_slot]));
  return state;
}

Values Reducer::merge(const Values& a, const Values& b, bool is_ordered) const {
  kir::Builder& builder = writer_.builder();
  Values state;
  for (const ir::NodeId id : reductions_) {
    const Op op = graph_[id].op;
    const std::size_t i = state.size();
    if (!ir::is_arg_reduction(op)) {
      state.push_back(builder.apply(ir::combining_op(op), {a[i], b[i]}));
      continue;
    }
    const Value holds_out = builder.apply(Op::Not, {beats(builder, op, b[i], a[i])});
    const Value comes_first = builder.both(holds_out, builder.less(a[i + 1], b[i + 1]));
    const Value wins = is_ordered ? holds_out : builder.apply(Op::Or, {beats(builder, op, a[i], b[i]), comes_first});
    state.push_back(builder.select(wins, a[i], b[i]));
    state.push_back(builder.select(wins, a[i + 1], b[i + 1]));
  }
  for (const Follower& each : followers_)
    each.append(state, Centring(writer_, each.centred).combine(each.part_of(a), each.part_of(b)));
  return state;
}

Values Reducer::keep_if(Value condition, Values state) const {
  if (!condition) return state;
  const Values neutral = identity(1);
  for (std::size_t i = 0; i < state.size(); ++i) state[i] = writer_.builder().select(condition, state[i], neutral[i]);
  return state;
}

Values Reducer::fold_lanes(Values state) const {
  kir::Builder& b = writer_.builder();
  for (int half = state.empty() ? 0 : b.type(state[0]).lanes / 2; half > 0; half /= 2) {
    Values upper;
    for (Value& value : state) {
      upper.push_back(b.extract(value, half, half));
      value = b.extract(value, 0, half);
    }
    state = combine(state, upper);
  }
  return state;
}

Values Reducer::across_threads(Values state, int count, int spacing) const {
  for (int distance = count / 2; distance > 0; distance /= 2) {
    Values other;
    for (const Value value : state) other.push_back(writer_.builder().shuffle_xor(value, distance * spacing));
    state = combine(state, other);
  }
  return state;
}

void Reducer::finish(Evaluator& evaluator, const Values& state, const Position& row) const {
  kir::Builder& b = writer_.builder();
  auto next = state.begin();
  for (const ir::NodeId id : reductions_) {
    if (ir::is_arg_reduction(graph_[id].op)) ++next;
    const DType dtype = graph_[id].dtype;
    Value result = b.cast(*next++, dtype);
    // A sum starts at +0. A schedule that starts at the first element instead would leave negative zeros at -0.
    if (graph_[id].op == Op::Sum && ir::is_float(dtype)) result = b.apply(Op::Add, {result, b.constant(dtype, 0)});
    evaluator.bind_row(id, result);
  }
  for (const Follower& each : followers_)
    evaluator.bind_row(each.centred.sum, Centring(writer_, each.centred).result(evaluator, each.part_of(state), row));
}

}  // namespace ingot::codegen
