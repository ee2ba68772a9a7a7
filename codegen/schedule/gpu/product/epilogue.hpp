// Runs the epilogue of products over a tile of them that lies in workgroup memory. So its accesses are wide and its
// code is a short loop, however the multiplying threads held their sums.
#pragma once
#include "codegen/schedule/gpu/product/split.hpp"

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

/// Asks the cache for what the epilogue will stream in, which few threads could not keep enough loads in flight for.
void prefetch_for_tile(KernelWriter& writer, const Product& product, const ResultTile& tile, const Corner& corner,
                       kir::Value thread, int threads);

/// `threads` share the work.
void finish_tile(KernelWriter& writer, const Product& product, const ResultTile& tile, const Corner& corner,
                 kir::Value thread, int threads, const Split& split = {});

}  // namespace ingot::codegen::gpu
