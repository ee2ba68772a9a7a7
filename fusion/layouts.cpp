#include "fusion/layouts.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "fusion/permutes.hpp"
#include "fusion/simplify.hpp"
#include "ir/strides.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

/// A value as a Permute of `inner`, a node of the new graph: its axis i is that one's axis `order[i]`.
struct Turned {
  NodeId inner;
  Dims order;
};

Dims picked(const Dims& from, const Dims& positions) {
  Dims result;
  for (const std::int64_t position : positions) result.push_back(from[position]);
  return result;
}

/// Undoes `picked`.
Dims placed(const Dims& values, const Dims& positions) {
  Dims result = values;
  for (int i = 0; i < std::ssize(positions); ++i) result[positions[i]] = values[i];
  return result;
}

Dims counting(std::size_t count) {
  Dims axes;
  while (axes.size() < count) axes.push_back(std::ssize(axes));
  return axes;
}

Dims inverse(const Dims& order) { return placed(counting(order.size()), order); }

/// The order of a Turned in which only `last` has moved.
Dims with_last(int rank, int last) {
  Dims order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis == last ? rank - 1 : axis - (axis > last ? 1 : 0));
  return order;
}

class Sinker {
 public:
  Sinker(const ir::Graph& graph, const std::vector<bool>& alone)
      : old_(graph),
        alone_(alone),
        sinks_(find_sinking_permutes(graph)),
        leading_permutes_(find_leading_permutes(graph)) {}

  Rewritten run() {
    for (id_ = 0; id_ < old_.size(); ++id_) {
      const ir::Node& node = old_[id_];
      turned_.push_back(alone_[id_] ? std::nullopt : sink(node));
      result_.renamed.push_back(turned_.back() ? permute(turned_.back()->inner, turned_.back()->order) : copy(node));
      result_.graph.nodes.back().held = node.held;
      result_.graph.nodes.back().is_apart = node.is_apart;
    }
    return std::move(result_);
  }

 private:
  NodeId add(const ir::Node& node) { return result_.add(node, id_); }

  NodeId copy(const ir::Node& node) { return add(result_.with_new_operands(node)); }

  NodeId view(Op op, NodeId of, const Shape& shape, ir::Bits bits = 0) {
    return add({{.op = op, .dtype = result_.graph[of].dtype, .bits = bits, .shape = shape, .origin = old_[id_].origin},
                {of, ir::no_node, ir::no_node}});
  }

  NodeId permute(NodeId of, const Dims& order) {
    const Shape shape = picked(result_.graph[of].shape, order);
    return moves_only_unit_axes(shape, order) ? view(Op::Reshape, of, shape)
                                              : view(Op::Permute, of, shape, ir::permutation_bits(order));
  }

  std::optional<Turned> sink(const ir::Node& node) {
    if (node.arity() == 0) return std::nullopt;
    if (const NodeId leader = leading_permutes_[id_]; leader != ir::no_node) {
      const Dims order = old_[leader].permutation();
      const NodeId product = copy(node);
      result_.graph.nodes.back().held = false;
      return Turned{permute(product, order), inverse(order)};
    }
    const NodeId first = node.operand_ids[0];
    if (sinks_[id_] && !turned_[first]) return Turned{result_.renamed[first], node.permutation()};
    if (ir::is_scalar(node.op) || node.op == Op::Concat) return sink_combination(node);
    if (node.op == Op::Gather) return sink_indexing(node, first);
    if (node.op == Op::ScatterAdd && old_[first].op == Op::Broadcast) return sink_indexing(node, node.operand_ids[2]);
    if (!turned_[first]) return std::nullopt;
    const Turned operand = *turned_[first];
    if (node.op == Op::Permute) return Turned{operand.inner, picked(operand.order, node.permutation())};
    if (node.op == Op::Reshape) return sink_reshape(node, operand);
    if (node.op == Op::Unfold) return redone(node, with_axis_split(operand.order, node.axis), {operand.inner});
    if (node.op == Op::Slice || (node.op == Op::Broadcast && node.rank() == old_[first].rank()) ||
        (ir::is_reduction(node.op) && (!ir::is_arg_reduction(node.op) || node.reduced_axes().size() == 1)))
      return redone(node, operand.order, {operand.inner});
    return std::nullopt;
  }

  static Dims with_axis_split(const Dims& order, int axis) {
    Dims result;
    for (const std::int64_t place : order) {
      if (place <= order[axis]) result.push_back(place);
      if (place >= order[axis]) result.push_back(place + 1);
    }
    return result;
  }

  // The same operation, on operands whose axes are in another order.
  Turned redone(ir::Node node, const Dims& order, const std::vector<NodeId>& operands) {
    std::ranges::copy(operands, node.operand_ids.begin());
    node.held = node.is_apart = false;
    node.shape = placed(node.shape, order);
    if (ir::is_reduction(node.op)) {
      node.bits = 0;
      for (const std::int64_t axis : old_[id_].reduced_axes()) node.bits |= ir::Bits{1} << order[axis];
    } else if (!ir::is_scalar(node.op) && node.op != Op::Broadcast) {
      node.axis = static_cast<std::uint8_t>(order[node.axis]);
    }
    return {add(node), order};
  }

  // It takes the order of one of its largest operands that is really turned. The others are viewed in that order.
  std::optional<Turned> sink_combination(const ir::Node& node) {
    const auto size_of = [&](NodeId id) { return old_[id].size(); };
    const std::int64_t largest = size_of(std::ranges::max(node.operands(), {}, size_of));
    const auto leads = [&](NodeId id) {
      return turned_[id] && (node.op == Op::Concat || (size_of(id) == largest && old_[id].rank() == node.rank())) &&
             !moves_only_unit_axes(old_[id].shape, turned_[id]->order);
    };
    const auto leader = std::ranges::find_if(node.operands(), leads);
    if (leader == node.operands().end()) return std::nullopt;
    return redone_in(node, turned_[*leader].value().order);
  }

  // Only where it then moves whole lines.
  std::optional<Turned> sink_indexing(const ir::Node& node, NodeId elements) {
    const std::optional<Turned>& turned = turned_[elements];
    if (!turned || innermost_axis(elements, *turned) == node.axis) return std::nullopt;
    const NodeId indices = node.operand_ids[1];
    if (node.op == Op::Gather && !turned_[indices] && old_[indices].shape[innermost_axis(elements, *turned)] > 1)
      return std::nullopt;
    return redone_in(node, turned->order);
  }

  /// Of a value's axes that have several elements, the one that comes last in memory.
  int innermost_axis(NodeId id, const Turned& turned) const {
    const auto place = [&](std::int64_t axis) { return old_[id].shape[axis] > 1 ? turned.order[axis] : -1; };
    return static_cast<int>(std::ranges::max(counting(turned.order.size()), {}, place));
  }

  Turned redone_in(const ir::Node& node, const Dims& order) {
    std::vector<NodeId> operands;
    for (const NodeId id : node.operands()) operands.push_back(in_order(id, order));
    return redone(node, order, operands);
  }

  NodeId in_order(NodeId id, const Dims& order) {
    const std::optional<Turned>& turned = turned_[id];
    if (old_[id].rank() == 0) return result_.renamed[id];
    if (turned && turned->order == order) return turned->inner;
    if (turned && turned->order.size() == order.size()) return permute(turned->inner, placed(turned->order, order));
    Shape shape;
    while (shape.size() + old_[id].shape.size() < order.size()) shape.push_back(1);
    for (const std::int64_t extent : old_[id].shape) shape.push_back(extent);
    return permute(shape == old_[id].shape ? result_.renamed[id] : view(Op::Reshape, result_.renamed[id], shape),
                   inverse(order));
  }

  std::optional<Turned> sink_reshape(const ir::Node& node, const Turned& operand) {
    Dims strides;
    for (const std::int64_t axis : operand.order)
      strides.push_back(ir::stride_of(result_.graph[operand.inner].shape, static_cast<int>(axis)));
    const std::optional<Dims> reshaped = ir::reshaped_strides(old_[node.operand_ids[0]].shape, strides, node.shape);
    if (!reshaped) return sink_around_lines(node, operand);
    std::vector<std::int64_t> by_stride(node.shape.size());
    std::iota(by_stride.begin(), by_stride.end(), 0);
    // An axis of one element may yet be broadcast, which should not come between the elements of a line.
    const auto outerness = [&](std::int64_t axis) {
      return std::pair((*reshaped)[axis], (*reshaped)[axis] == 1 && node.shape[axis] == 1);
    };
    std::ranges::stable_sort(by_stride, std::greater(), outerness);
    return Turned{view(Op::Reshape, operand.inner, picked(node.shape, by_stride)), inverse(by_stride)};
  }

  // A Reshape that merges axes which lie apart. The innermost can still stay so, if that is not one of them.
  std::optional<Turned> sink_around_lines(const ir::Node& node, const Turned& operand) {
    const NodeId first = node.operand_ids[0];
    const Shape& from = old_[first].shape;
    const int line = innermost_axis(first, operand);
    for (int axis = 0; axis + 1 < node.rank(); ++axis) {
      if (node.shape[axis] != from[line] || ir::stride_of(node.shape, axis) != ir::stride_of(from, line)) continue;
      const Dims order = with_last(node.rank(), axis);
      const NodeId inner = in_order(first, with_last(old_[first].rank(), line));
      return Turned{view(Op::Reshape, inner, placed(node.shape, order)), order};
    }
    return std::nullopt;
  }

  const ir::Graph& old_;
  const std::vector<bool>& alone_;
  NodeId id_ = 0;  // the old node being rewritten
  Rewritten result_;
  std::vector<std::optional<Turned>> turned_;
  std::vector<bool> sinks_;
  std::vector<NodeId> leading_permutes_;
};

}  // namespace

Rewritten sink_permutes(const Rewritten& given, const std::vector<bool>& alone) {
  const std::vector<bool> is_alone = given.for_new_nodes(alone);
  return Sinker(given.graph, is_alone).run().finish(given);
}

}  // namespace ingot::fusion
