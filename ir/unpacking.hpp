// The expression that turns packed codes into floats: writing it, and finding it again in a graph.
//
//   root = (level(code) - zero) * scale, in F32
//
// Where blocks are shorter than their axis, that axis is split in two, so that the scales broadcast.
#pragma once
#include <optional>
#include <vector>

#include "ir/graph.hpp"

namespace ingot::ir {

inline constexpr int word_bits = 32;

/// Inputs are named by their type and shape. Codes of fewer than 8 bits fill U32 words along the last axis.
struct Packing {
  Primitive values, scales;  ///< U8 scales are E8M0
  bool has_zero_points = false;
  int bits = 8;
  bool is_fp4 = false;
  Primitive result;
};

inline constexpr int max_unpacking_nodes = 48;

/// The first nodes are Inputs: the values, the scales and any zero points. The last is the result.
Graph unpacking_graph(const Packing& packing);

struct Unpacking {
  NodeId values = no_node;  ///< U32 words, or I8, U8 or 8-bit floats; as a rule an Input, or views of one
  NodeId codes = no_node;   ///< one for each element, in the root's shape and in the order of `values`
  NodeId level = no_node;   ///< F32: the root is this times the scale
  NodeId scale = no_node;   ///< F32, of the root's rank
  NodeId zero = no_node;    ///< F32, if the level is a code less this: a Literal, or the Cast of zero points
  int bits = 8;
  bool is_fp4 = false;
};

/// `root` is the Mul. A Cast to the tensor's type, and views, may follow it.
std::optional<Unpacking> find_unpacking(const Graph& graph, NodeId root);

/// For each node, whether it is a step from packed parts to their floats, the last Cast included.
std::vector<bool> find_unpacking_steps(const Graph& graph);

}  // namespace ingot::ir
