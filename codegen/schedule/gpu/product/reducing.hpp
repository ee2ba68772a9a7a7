// The reductions that follow a product: each tile leaves a partial result for each of its lines.
#pragma once
#include "codegen/schedule/gpu/partial_results.hpp"
#include "codegen/schedule/gpu/product/result_tile.hpp"

namespace ingot::codegen::gpu {

class TileReducer {
 public:
  TileReducer(KernelWriter& writer, const Product& product, const ResultTile& tile, const Spread& spread);

  kir::Values identity() const { return reducer_.identity(spread_.goes_along_rows ? 1 : spread_.lanes); }
  /// A state with some more vectors of its line, which come in their order. `sums` is as for Product::store.
  kir::Values add(const kir::Values& state, Evaluator& evaluator, std::span<const Position> positions,
                  std::span<const kir::Values> sums) const;
  /// Takes the state of every thread of a subgroup. Each has the line through `y` and `x`, where `is_inside`.
  void leave(const kir::Values& state, const Corner& corner, kir::Value y, kir::Value x, kir::Value is_inside) const;

 private:
  KernelWriter& writer_;
  const Product& product_;
  const ResultTile& tile_;
  const Spread& spread_;
  PartialResults partials_;
  Reducer reducer_;
};

/// Adds the launches that combine the partial results of such tiles, which `threads` have shared.
void combine_tiles(const Problem& problem, const Product& product, const ResultTile& tile, int threads,
                   Schedule& schedule);

}  // namespace ingot::codegen::gpu
