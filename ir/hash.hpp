// Cache keys: 128-bit hashes, wide enough to stand for what they were made from.
#pragma once
#include <cstdint>
#include <span>
#include <vector>

#include "ir/graph.hpp"

namespace ingot::ir {

struct Hash {
  std::uint64_t low = 0, high = 0;
  auto operator<=>(const Hash&) const = default;
};

using Words = std::vector<std::uint64_t>;

Hash hash(std::span<const std::uint64_t> words);

/// The most words that the two functions below append for one node.
inline constexpr std::size_t max_node_words = Dims::capacity + 5;

/// Appends what a node does, short of its sizes. A Number's bits are no part of that.
void append_structure(auto& words, const Primitive& primitive, Op op, const std::array<NodeId, 3>& operands) {
  const auto at = [](auto field, int shift) { return std::uint64_t{static_cast<std::uint32_t>(field)} << shift; };
  const bool is_input = op == Op::Input;
  words.push_back(at(op, 0) | at(primitive.dtype, 8) | at(primitive.rank(), 16) | at(operands[0], 32) |
                  (is_input ? 0 : at(primitive.approximate, 20) | at(primitive.axis, 24)));
  if (info(op).arity > 1) words.push_back(at(operands[1], 0) | at(operands[2], 32));
  if (op == Op::Literal || op == Op::Permute || is_reduction(op) || is_call(op)) words.push_back(primitive.bits);
}

void append_sizes(auto& words, const Primitive& primitive, Op op) {
  for (const std::int64_t extent : primitive.shape) words.push_back(static_cast<std::uint64_t>(extent));
  if (op != Op::Slice && op != Op::Unfold) return;
  words.push_back(static_cast<std::uint64_t>(primitive.start));
  words.push_back(static_cast<std::uint64_t>(primitive.step));
}

}  // namespace ingot::ir
