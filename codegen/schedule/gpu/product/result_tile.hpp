// A tile of products that lies in workgroup memory, and how the threads that run its epilogue share it.
#pragma once
#include "codegen/schedule/product.hpp"

namespace ingot::codegen::gpu {

/// Where a tile starts in the result: inside it, at multiples of the tile's sizes.
struct Corner {
  kir::Value batch, row, column;
};

/// Row-major, of the sum's type or the result's. Each sibling has `columns` in a row, one after the other.
struct ResultTile {
  kir::Memory array;
  int rows = 0, columns = 0;
  int pitch = 0;  ///< a multiple of 8
  int parts = 1;  ///< tiles of partial sums, one after the other

  int size() const { return parts * rows * pitch; }
};

/// Of one element of the result.
struct EpilogueCost {
  int instructions = 0, bytes = 0;
};
EpilogueCost measure_epilogue(const Problem& problem, const Product& product);

/// The threads lie over a tile as `rows` of `vectors`, and each goes through one *line* after the other: a column of
/// vectors, or a row if those are reduced.
struct Spread {
  int lanes, vectors, rows;
  bool goes_along_rows = false;
  int at_once = 1;  ///< vectors of a line
  /// If lines are reduced, each subgroup lies as a block of so many vectors, and as few subgroups as can share a line.
  int block_vectors = 0, block_rows = 0;
};
inline constexpr int max_vectors_at_once = 8;
Spread spread(const Problem& problem, const Product& product, const ResultTile& tile, int threads);

}  // namespace ingot::codegen::gpu
