#include "ir/unpacking.hpp"

#include <algorithm>

#include "ir/fail.hpp"

namespace ingot::ir {
namespace {

using enum DType;

/// Twice the magnitudes of E2M1, four bits each: 0, 0.5, 1, 1.5, 2, 3, 4 and 6.
constexpr Bits fp4_table = 0xc8643210;
constexpr int fp4_sign = 8;

Shape with_axis_split(const Shape& shape, int axis, std::int64_t outer, std::int64_t inner) {
  Shape result;
  for (int i = 0; i < std::ssize(shape); ++i) {
    if (i == axis) result.push_back(outer);
    result.push_back(i == axis ? inner : shape[i]);
  }
  return result;
}

class Writer {
 public:
  explicit Writer(const Packing& packing)
      : packing_(packing), blocks_(packing.result.shape), scales_(packing.scales.shape) {
    for (int axis = 0; axis < packing.result.rank(); ++axis) {
      const std::int64_t count = packing.scales.shape[axis], extent = packing.result.shape[axis];
      if (count == 1 || count == extent) continue;
      blocks_ = with_axis_split(packing.result.shape, axis, count, extent / count);
      scales_ = with_axis_split(packing.scales.shape, axis, count, 1);
    }
  }

  Graph write() && {
    const NodeId values = add(Op::Input, packing_.values.dtype, packing_.values.shape);
    const NodeId scales = add(Op::Input, packing_.scales.dtype, packing_.scales.shape);
    const NodeId zero_points = packing_.has_zero_points ? add(Op::Input, U8, packing_.scales.shape) : no_node;

    const NodeId codes = reshape(packing_.bits == 8 ? values : fields(values), blocks_);
    NodeId level = packing_.is_fp4 ? fp4_level(codes) : cast(codes, F32);
    if (zero_points != no_node) {
      level = apply(Op::Sub, level, cast(reshape(zero_points, scales_), F32));
    } else if (packing_.bits < 8 && !packing_.is_fp4) {
      level = apply(Op::Sub, level, real(1 << (packing_.bits - 1)));
    }
    const NodeId root = apply(Op::Mul, level, scale(reshape(scales, scales_)));
    reshape(cast(root, packing_.result.dtype), packing_.result.shape);
    ensure(graph_.size() <= max_unpacking_nodes, "an unpacking is too long");
    return std::move(graph_);
  }

 private:
  NodeId add(Op op, DType dtype, const Shape& shape, NodeId a = no_node, NodeId b = no_node, NodeId c = no_node) {
    return graph_.add({{.op = op, .dtype = dtype, .shape = shape, .origin = packing_.result.origin}, {a, b, c}});
  }
  NodeId literal(DType dtype, Bits bits) {
    const NodeId id = add(Op::Literal, dtype, {});
    graph_.nodes.back().bits = bits;
    return id;
  }
  NodeId word(Bits bits) { return literal(U32, bits); }
  NodeId real(double value) { return literal(F32, from_double(value, F32)); }

  NodeId cast(NodeId x, DType dtype) { return graph_[x].dtype == dtype ? x : add(Op::Cast, dtype, graph_[x].shape, x); }
  NodeId reshape(NodeId x, const Shape& shape) {
    return graph_[x].shape == shape ? x : add(Op::Reshape, graph_[x].dtype, shape, x);
  }
  /// The result has the shape of `a`.
  NodeId apply(Op op, NodeId a, NodeId b) {
    return add(op, is_comparison(op) ? Bool : graph_[a].dtype, graph_[a].shape, a, b);
  }

  NodeId fields(NodeId words) {
    const Shape& shape = packing_.values.shape;
    const int last = packing_.values.rank() - 1, per_word = word_bits / packing_.bits;
    const NodeId column = reshape(words, with_axis_split(shape, last, shape[last], 1));
    const NodeId places = cast(add(Op::Iota, I64, per_word), U32);
    const NodeId shifts = apply(Op::Mul, places, word(packing_.bits));
    const NodeId shifted = add(Op::Shr, U32, with_axis_split(shape, last, shape[last], per_word), column, shifts);
    const NodeId all = apply(Op::And, shifted, word((1U << packing_.bits) - 1));
    if (graph_[all].size() == packing_.result.size()) return all;

    const NodeId rows = reshape(all, with_extent(shape, last, shape[last] * per_word));
    const NodeId used = add(Op::Slice, U32, packing_.result.shape, rows);
    graph_.nodes.back().axis = static_cast<std::uint8_t>(last);
    graph_.nodes.back().step = 1;
    return used;
  }

  NodeId fp4_level(NodeId codes) {
    const NodeId quadrupled = apply(Op::Shl, codes, word(2));
    const NodeId place = apply(Op::And, quadrupled, word(28));
    const NodeId table = word(fp4_table);
    const NodeId shifted = add(Op::Shr, U32, blocks_, table, place);
    const NodeId doubled = cast(apply(Op::And, shifted, word(15)), F32);
    const NodeId is_positive = apply(Op::Lt, codes, word(fp4_sign));
    const NodeId half = real(0.5), minus_half = real(-0.5);
    return apply(Op::Mul, doubled, add(Op::Select, F32, blocks_, is_positive, half, minus_half));
  }

  // E8M0 is the exponent of an F32. Its ends, 2^-127 and NaN, both need the top bit of the fraction as well.
  NodeId scale(NodeId stored) {
    if (graph_[stored].dtype != U8) return cast(stored, F32);
    const NodeId exponent = cast(stored, U32);
    const NodeId next = apply(Op::Add, exponent, word(1));
    const NodeId inner = apply(Op::And, next, word(0xfe));
    const NodeId zero = word(0), top = word(1U << 22);
    const NodeId fraction = add(Op::Select, U32, scales_, apply(Op::Eq, inner, zero), top, zero);
    return add(Op::Bitcast, F32, scales_, apply(Op::Or, apply(Op::Shl, exponent, word(23)), fraction));
  }

  const Packing& packing_;
  Shape blocks_, scales_;
  Graph graph_;
};

/// Walks back through a graph. Once a step does not match, all that follow give `no_node`.
class Matcher {
 public:
  explicit Matcher(const Graph& graph) : graph_(graph) {}

  std::optional<Unpacking> match(NodeId root) const {
    if (!is(root, Op::Mul) || graph_[root].dtype != F32) return std::nullopt;
    Unpacking found{.level = operand(root, Op::Mul), .scale = operand(root, Op::Mul, 1)};
    if (graph_[found.scale].rank() != graph_[root].rank()) return std::nullopt;
    found.is_fp4 = is(found.level, Op::Mul);
    found.zero = operand(found.level, Op::Sub, 1);
    const NodeId number = found.zero == no_node ? found.level : operand(found.level, Op::Sub);
    found.codes = found.is_fp4 ? fp4_codes(found.level) : operand(number, Op::Cast);
    if (found.codes == no_node || graph_[found.codes].shape != graph_[root].shape) return std::nullopt;
    if (found.zero != no_node && !is_zero(found.zero)) return std::nullopt;

    const DType dtype = graph_[found.codes].dtype;
    if (dtype == U32) {
      match_fields(found);
    } else if (dtype == I8 || dtype == U8 || is_fp8(dtype)) {
      found.values = behind(found.codes, Op::Reshape);
    }
    if (found.values == no_node || (found.is_fp4 && found.bits != 4)) return std::nullopt;
    return found;
  }

 private:
  bool is(NodeId id, Op op) const { return id != no_node && graph_[id].op == op; }
  bool is_literal(NodeId id, Bits bits) const { return is(id, Op::Literal) && graph_[id].bits == bits; }
  NodeId operand(NodeId id, Op op, int number = 0) const {
    return is(id, op) ? graph_[id].operand_ids[number] : no_node;
  }
  NodeId behind(NodeId id, Op op) const { return is(id, op) ? operand(id, op) : id; }
  /// The `x` of `op(x, literal)`.
  NodeId beside(NodeId id, Op op, Bits bits) const {
    return is_literal(operand(id, op, 1), bits) ? operand(id, op) : no_node;
  }

  bool is_zero(NodeId id) const {
    return is(id, Op::Literal) || (is(id, Op::Cast) && graph_[operand(id, Op::Cast)].dtype == U8);
  }

  NodeId fp4_codes(NodeId level) const {
    const NodeId shifted = beside(operand(operand(level, Op::Mul), Op::Cast), Op::And, 15);
    const NodeId codes = beside(beside(operand(shifted, Op::Shr, 1), Op::And, 28), Op::Shl, 2);
    const NodeId half = operand(level, Op::Mul, 1);
    const bool is_whole = is_literal(operand(shifted, Op::Shr), fp4_table) &&
                          beside(operand(half, Op::Select), Op::Lt, fp4_sign) == codes &&
                          is_literal(operand(half, Op::Select, 1), from_double(0.5, F32)) &&
                          is_literal(operand(half, Op::Select, 2), from_double(-0.5, F32));
    return is_whole ? codes : no_node;
  }

  void match_fields(Unpacking& found) const {
    NodeId all = behind(found.codes, Op::Reshape);
    if (is(all, Op::Slice)) {  // a row has more codes than the elements take
      const Node& used = graph_[all];
      if (used.start != 0 || used.step != 1 || used.axis != used.rank() - 1) return;
      all = operand(operand(all, Op::Slice), Op::Reshape);
    }
    for (const int bits : {4, 2}) {
      const NodeId shifted = beside(all, Op::And, (1U << bits) - 1);
      const NodeId column = operand(shifted, Op::Shr);
      const NodeId places = operand(beside(operand(shifted, Op::Shr, 1), Op::Mul, bits), Op::Cast);
      if (!is(places, Op::Iota) || graph_[places].shape != Shape{word_bits / bits} || !is(column, Op::Reshape))
        continue;
      if (graph_[column].rank() == 0 || graph_[column].shape[-1] != 1) continue;
      if (graph_[all].size() != graph_[column].size() * graph_[places].size()) continue;
      found.values = operand(column, Op::Reshape);
      found.bits = bits;
    }
  }

  const Graph& graph_;
};

/// Marks the work behind a node, back to where it has a type that parts are stored in.
void mark_steps(const Graph& graph, NodeId id, NodeId values, std::vector<bool>& is_step) {
  for (std::vector<NodeId> waiting{id}; !waiting.empty();) {
    const NodeId next = waiting.back();
    waiting.pop_back();
    const Node& node = graph[next];
    if (next == values || is_step[next] || (size_of(node.dtype) < 4 && node.dtype != Bool)) continue;
    if (!is_scalar(node.op) && !is_view(node.op)) continue;
    is_step[next] = true;
    waiting.insert(waiting.end(), node.operands().begin(), node.operands().end());
  }
}

}  // namespace

Graph unpacking_graph(const Packing& packing) { return Writer(packing).write(); }

std::optional<Unpacking> find_unpacking(const Graph& graph, NodeId root) { return Matcher(graph).match(root); }

std::vector<bool> find_unpacking_steps(const Graph& graph) {
  std::vector<bool> is_step(graph.nodes.size()), is_root(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.op == Op::Cast && is_root[node.operand_ids[0]]) is_step[id] = is_half(node.dtype) || node.dtype == F64;
    const std::optional<Unpacking> found = find_unpacking(graph, id);
    if (!found) continue;
    is_step[id] = is_root[id] = true;
    mark_steps(graph, found->level, found->values, is_step);
    const Node& scale = graph[found->scale];
    if (scale.op == Op::Bitcast) mark_steps(graph, found->scale, found->values, is_step);
    if (scale.op == Op::Cast && size_of(graph[scale.operand_ids[0]].dtype) < 4) is_step[found->scale] = true;
  }
  return is_step;
}

}  // namespace ingot::ir
