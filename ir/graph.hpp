// A computation as data: primitives in an order in which they can run.
#pragma once
#include <algorithm>
#include <array>
#include <cstdint>
#include <source_location>
#include <span>
#include <string>
#include <vector>

#include "ir/op.hpp"
#include "ir/scalar.hpp"
#include "ir/types.hpp"

namespace ingot::ir {

/// Where a primitive came from. For errors, kernel names and dumps; never part of a cache key.
struct Origin {
  const char* operation = "";  ///< the function that the user called; a literal, or from ir/origin.hpp
  std::source_location line = {};
};
std::string to_string(const std::source_location& line);  ///< "model.cpp:41"

/// An operation with its attributes and the type of its result. See Op for which attributes each one reads.
struct Primitive {
  Op op = Op::Input;
  DType dtype = DType::F32;
  /// The user sees this F32 result only through a half type, so Div, Sqrt and the transcendentals may be off by 2^-13
  /// of their value, and Div may multiply by a reciprocal. On a half type itself, only the transcendentals may.
  /// On a Matmul of F32, the operands may be cut to the 11 significant bits of TF32.
  bool approximate = false;
  std::uint8_t axis = 0;
  Bits bits = 0;
  std::int64_t start = 0, step = 0;
  Shape shape = {};
  Origin origin = {};

  int arity() const { return info(op).arity; }
  int rank() const { return static_cast<int>(shape.size()); }
  std::int64_t size() const { return element_count(shape); }
  std::int64_t bytes() const { return size() * size_of(dtype); }
  bool reduces(int i) const { return ((bits >> i) & 1) != 0; }
  int permuted_axis(int i) const { return static_cast<int>((bits >> (4 * i)) & 15); }
  Dims reduced_axes() const;
  Dims permutation() const;
  /// What stands for its result once that is stored.
  Primitive as_input() const { return {.dtype = dtype, .shape = shape, .origin = origin}; }
};

inline Dims Primitive::reduced_axes() const {
  Dims axes;
  for (int i = 0; i < rank(); ++i) {
    if (reduces(i)) axes.push_back(i);
  }
  return axes;
}

inline Dims Primitive::permutation() const {
  Dims axes;
  for (int i = 0; i < rank(); ++i) axes.push_back(permuted_axis(i));
  return axes;
}

/// The `bits` of a Permute.
inline Bits permutation_bits(const Dims& axes) {
  Bits bits = 0;
  for (int shift = -4; const std::int64_t axis : axes) bits |= static_cast<Bits>(axis) << (shift += 4);
  return bits;
}

using NodeId = std::int32_t;
inline constexpr NodeId no_node = -1;

/// No node is empty: recording resolves operations on empty tensors by itself.
struct Node : Primitive {
  std::array<NodeId, 3> operand_ids{no_node, no_node, no_node};
  bool held = false;        ///< a handle or a recipe will need this value, so keep it if it is written anyway
  bool disposable = false;  ///< an Input whose buffer may be overwritten
  bool is_apart = false;    ///< an output that goes to the user's memory, so its buffer serves nothing else

  std::span<const NodeId> operands() const { return {operand_ids.data(), static_cast<std::size_t>(arity())}; }
};

struct Graph {
  std::vector<Node> nodes;      ///< operands come before their consumers
  std::vector<NodeId> outputs;  ///< the values to store: distinct, ascending

  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  const Node& operator[](NodeId id) const { return nodes[static_cast<std::size_t>(id)]; }
  bool is_output(NodeId id) const { return std::binary_search(outputs.begin(), outputs.end(), id); }
  NodeId add(const Node& node) {
    nodes.push_back(node);
    return size() - 1;
  }
};

/// Throws an Internal error that names the first node whose operands, types or shape break the rules of its Op.
void verify(const Graph& graph);

/// One line for each node, citing the C++ line that recorded it.
std::string to_string(const Graph& graph);

}  // namespace ingot::ir
