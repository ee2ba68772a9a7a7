#include "ir/access.hpp"

namespace ingot::ir {
namespace {

// The position in `shape` of the element whose coordinates `along` gives.
template <class Along>
Index flatten(Indices& indices, const Shape& shape, const Along& along) {
  Index at = indices.constant(0);
  for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) {
    if (shape[axis] > 1) at = indices.multiply_add(at, shape[axis], along(axis));
  }
  return at;
}

Index broadcast_index(Indices& indices, Index at, const Shape& to, const Shape& from) {
  if (element_count(from) == element_count(to)) return at;
  const int added = static_cast<int>(to.size() - from.size());
  return flatten(indices, from, [&](int axis) { return coordinate(indices, at, to, axis + added); });
}

Index permuted_index(Indices& indices, Index at, const Node& node, const Shape& from) {
  std::array<int, Dims::capacity> moved_to{};
  for (int axis = 0; axis < node.rank(); ++axis) moved_to[node.permuted_axis(axis)] = axis;
  return flatten(indices, from, [&](int axis) { return coordinate(indices, at, node.shape, moved_to[axis]); });
}

// The element of `from` with the coordinates of `at`, except on the node's axis, or the two of an Unfold.
Index moved_index(Indices& indices, Index at, const Node& node, const Shape& from, Index along) {
  const std::int64_t inner = stride_of(from, node.axis);
  const Index outer = indices.divide(at, stride_of(node.shape, node.axis) * node.shape[node.axis]);
  return indices.multiply_add(indices.multiply_add(outer, from[node.axis], along), inner, indices.modulo(at, inner));
}

Index unfolded_index(Indices& indices, Index at, const Node& node, const Shape& from) {
  const auto along = [&](int axis) { return coordinate(indices, at, node.shape, axis); };
  const Index first = indices.multiply_add(along(node.axis), node.step, indices.constant(0));
  return moved_index(indices, at, node, from, indices.multiply_add(along(node.axis + 1), node.start, first));
}

}  // namespace

Index coordinate(Indices& indices, Index at, const Shape& shape, int axis) {
  return indices.divide_and_wrap(at, stride_of(shape, axis), shape[axis]);
}

Index operand_index(Indices& indices, const Graph& graph, const Node& node, int operand, Index at) {
  const Shape& from = graph[node.operand_ids[operand]].shape;
  switch (node.op) {
    case Op::Reshape:
    case Op::Barrier: return at;
    case Op::Unfold: return unfolded_index(indices, at, node, from);
    case Op::Permute: return permuted_index(indices, at, node, from);
    case Op::Slice: {
      const Index along = coordinate(indices, at, node.shape, node.axis);
      return moved_index(indices, at, node, from, indices.multiply_add(along, node.step, indices.constant(node.start)));
    }
    case Op::Concat: {
      const std::int64_t skipped = operand == 0 ? 0 : node.shape[node.axis] - from[node.axis];
      const Index along = indices.add(coordinate(indices, at, node.shape, node.axis), -skipped);
      return moved_index(indices, at, node, from, indices.confine(along, from[node.axis]));
    }
    case Op::Gather:
      if (operand == 0) return gathered_index(indices, graph, node, at, indices.variable(from[node.axis]));
      [[fallthrough]];
    default: return broadcast_index(indices, at, node.shape, from);
  }
}

Element behind_views(Indices& indices, const Graph& graph, Element element) {
  for (auto& [id, at] = element; is_view(graph[id].op); id = graph[id].operand_ids[0])
    at = operand_index(indices, graph, graph[id], 0, at);
  return element;
}

Index gathered_index(Indices& indices, const Graph& graph, const Node& gather, Index at, Index chosen) {
  return flatten(indices, graph[gather.operand_ids[0]].shape,
                 [&](int axis) { return axis == gather.axis ? chosen : coordinate(indices, at, gather.shape, axis); });
}

Index joined_index(Indices& indices, const Graph& graph, const Node& concat, int operand, Index at, Index along) {
  return moved_index(indices, at, concat, graph[concat.operand_ids[operand]].shape, along);
}

Below in_first_part(Indices& indices, const Graph& graph, const Node& concat, Index at) {
  const std::int64_t first_extent = graph[concat.operand_ids[0]].shape[concat.axis];
  return indices.below(coordinate(indices, at, concat.shape, concat.axis), first_extent);
}

std::optional<int> known_part(const Indices& indices, const Below& first) {
  if (indices.highest(first.index) < first.bound) return 0;
  return indices.lowest(first.index) >= first.bound ? std::optional(1) : std::nullopt;
}

bool is_strided(Indices& indices, Index at, Index counter, const Shape& shape) {
  const Index element = indices.multiply_add(indices.variable(shape[-2]), shape[-1], indices.variable(shape[-1]));
  const Index in_first_matrix = indices.substitute(at, counter, element);
  return std::ranges::all_of(indices.sum(in_first_matrix).terms,
                             [&](const Term& term) { return indices.atom(term).kind == Atom::Kind::Variable; });
}

std::optional<int> padded_operand(const Graph& graph, const Node& node) {
  if (node.op != Op::Concat) return std::nullopt;
  for (const int side : {0, 1}) {
    const Node* fill = &graph[node.operand_ids[side]];
    while (is_view(fill->op)) fill = &graph[fill->operand_ids[0]];
    if (fill->op == Op::Literal && fill->bits == 0) return 1 - side;
  }
  return std::nullopt;
}

Index viewing_index(Indices& indices, const Graph& graph, const Node& view, Index at) {
  if (view.op == Op::Reshape) return at;
  const Shape& from = graph[view.operand_ids[0]].shape;
  return flatten(indices, view.shape,
                 [&](int axis) { return coordinate(indices, at, from, view.permuted_axis(axis)); });
}

Index batch_index(Indices& indices, const Graph& graph, const Node& product, int operand, Index batch) {
  const auto batch_shape = [](const Node& node) { return with_extent(with_extent(node.shape, -1, 1), -2, 1); };
  return broadcast_index(indices, batch, batch_shape(product), batch_shape(graph[product.operand_ids[operand]]));
}

}  // namespace ingot::ir
