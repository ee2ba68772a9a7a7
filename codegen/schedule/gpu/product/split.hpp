// Products with too few tiles to fill the device: workgroups split the depth and store partial sums, and a second
// kernel adds those up and runs the epilogue.
#pragma once
#include "codegen/schedule/product.hpp"

namespace ingot::codegen::gpu {

// A product's scratch has the partial sums of each sibling, then a copy of each factor that is repacked, the left one
// first, and then the partial results of its reductions.
inline int first_repacked_scratch(const Product& product) { return product.siblings(); }
inline int first_reduction_scratch(const Product& product) {
  return first_repacked_scratch(product) + 1 + product.siblings();
}

/// The part of the depth that a workgroup sums.
struct Split {
  std::int64_t parts = 1;
  kir::Value number = {};
};

/// Stores the sums of part `split` of `splits` at a position of the result.
void store_partial_sums(KernelWriter& writer, const Product& product, std::int64_t splits, kir::Value split,
                        int sibling, const Position& at, kir::Value sums);

/// Runs the epilogue as Product::store does, or if the depth is split stores the partial sums.
void deliver(KernelWriter& writer, Evaluator& evaluator, const Product& product, const Split& split,
             std::span<const Position> positions, std::span<const kir::Values> sums);

/// Adds the scratch, and the second kernel.
void combine_partial_sums(const Problem& problem, const Product& product, std::int64_t splits, Schedule& schedule);

}  // namespace ingot::codegen::gpu
