// Runs the epilogue of products over a tile of them that lies in workgroup memory. So its accesses are wide and its
// code is a short loop, however the multiplying threads held their sums.
#pragma once
#include "codegen/schedule/gpu/product/result_tile.hpp"
#include "codegen/schedule/gpu/product/split.hpp"

namespace ingot::codegen::gpu {

/// Asks the cache for what the epilogue will stream in, which few threads could not keep enough loads in flight for.
void prefetch_for_tile(KernelWriter& writer, const Product& product, const ResultTile& tile, const Corner& corner,
                       kir::Value thread, int threads);

/// `threads` share the work. If the products are reduced, combine_tiles has to follow.
void finish_tile(KernelWriter& writer, const Product& product, const ResultTile& tile, const Corner& corner,
                 kir::Value thread, int threads, const Split& split = {});

}  // namespace ingot::codegen::gpu
