// Products with too few tiles to fill the device: workgroups split the depth and store partial sums, and a second
// kernel adds those up and runs the epilogue.
#pragma once
#include "codegen/schedule/product.hpp"

namespace ingot::codegen::gpu {

/// Stores the sums of part `split` of `splits` at a position of the result.
void store_partial_sums(KernelWriter& writer, const Product& product, std::int64_t splits, kir::Value split,
                        int sibling, const Position& at, kir::Value sums);

/// Adds the scratch, and the second kernel.
void combine_partial_sums(const Problem& problem, const Product& product, std::int64_t splits, Schedule& schedule);

}  // namespace ingot::codegen::gpu
