// How a call's arguments are written in a graph: as a list of Arguments nodes, each with its entry's type and shape.
#pragma once
#include <algorithm>
#include <vector>

#include "ir/graph.hpp"

namespace ingot::ir {

/// The `axis` of an Arguments node. A result's entry only declares it, since its Result node is gone if nobody uses it.
enum class Passed : std::uint8_t { Tensor, Constant, Result };

/// No node is empty, so an extent of 0 is written as 1, with its bit set in `bits`.
inline Primitive argument(Passed passed, DType dtype, Shape shape, const Origin& origin) {
  Bits empty_axes = 0;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 0) continue;
    shape[axis] = 1;
    empty_axes |= Bits{1} << axis;
  }
  const auto kind = static_cast<std::uint8_t>(passed);
  return {.op = Op::Arguments, .dtype = dtype, .axis = kind, .bits = empty_axes, .shape = shape, .origin = origin};
}

inline Passed passed_as(const Primitive& argument) { return static_cast<Passed>(argument.axis); }

inline Shape declared_shape(const Primitive& argument) {
  Shape shape = argument.shape;
  for (const std::int64_t axis : argument.reduced_axes()) shape[axis] = 0;
  return shape;
}

/// The stored value that an entry passes, if any. One that passes nothing repeats its first operand.
inline NodeId tensor_of(const Node& argument) {
  return passed_as(argument) == Passed::Tensor && argument.bits == 0 ? argument.operand_ids[1] : no_node;
}

/// The Arguments nodes of a Call, in order.
inline std::vector<NodeId> arguments_of(const Graph& graph, NodeId call) {
  std::vector<NodeId> list;
  for (NodeId id = graph[call].operand_ids[0]; graph[id].op == Op::Arguments; id = graph[id].operand_ids[0]) {
    list.push_back(id);
  }
  std::ranges::reverse(list);
  return list;
}

constexpr bool has_elements(Op op) { return op != Op::Arguments && op != Op::Call; }
inline bool is_effect(const Primitive& primitive) { return primitive.op == Op::Call && primitive.axis == 1; }

inline bool has_calls(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) { return is_call(node.op); });
}

}  // namespace ingot::ir
