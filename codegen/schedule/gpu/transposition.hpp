// Finds the transposed inputs of elementwise work, and the tiles in which they turn.
#pragma once
#include "codegen/schedule/gpu/traffic.hpp"
#include "ir/access.hpp"

namespace ingot::codegen::gpu {

/// A node of the output's size, and the views through which the output reads it.
struct ViewedNode {
  ir::NodeId node;
  std::vector<ir::NodeId> views = {};

  ir::Index index(const ir::Graph& graph, ir::Indices& indices, ir::Index in_output) const {
    for (const ir::NodeId view : views) in_output = ir::operand_index(indices, graph, graph[view], 0, in_output);
    return in_output;
  }
};

/// Digits of the output's position along which something else is contiguous, in its order: the fastest first.
using Digits = std::vector<Digit>;

/// The output as matrices. It is contiguous along their width, and the turned nodes along their height.
struct Transposition {
  static constexpr int threads = 256;

  Digits digits;  ///< of the height
  std::int64_t batches = 0, height = 0, width = 0;
  std::vector<ViewedNode> turned;
  std::vector<ir::NodeId> inputs_in_place;
  int tile_height = 0, tile_width = 0;
  int lanes_down = 1, lanes_across = 1;
  /// A tile has all of a short height, and lies column by column. Vectors run on from one column into the next.
  bool is_short = false;

  // The padding spreads a column of the tile over all banks.
  std::int64_t pitch() const { return tile_width + 1; }
  /// Of a short tile: the columns that one thread writes out.
  std::int64_t strip() const { return std::int64_t{lanes_across} * tile_height; }
  /// What follows each of those, to make it an odd number of vectors long.
  std::int64_t strip_padding() const { return strip() / 2 % lanes_down == 0 && strip() % 2 == 0 ? lanes_down : 0; }
  std::int64_t tile_size() const {
    return is_short ? (strip() + strip_padding()) * (tile_width / lanes_across) : tile_height * pitch();
  }
};

std::optional<Transposition> find_transposition(const Problem& problem);

}  // namespace ingot::codegen::gpu
