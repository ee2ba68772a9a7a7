// Stored operands of the weights that have a value for each score: a bias, a mask, or what dropout has drawn. The
// producer loads their tiles into each stage, since a consumer has no registers in which to wait for memory.
#pragma once
#include "codegen/schedule/gpu/product/hopper/mapped.hpp"
#include "codegen/schedule/gpu/product/hopper/ring.hpp"
#include "codegen/schedule/masks.hpp"

namespace ingot::codegen::gpu::hopper {

/// An Input's part in a block of scores. Like a turned factor, it is a row of strips that are each one line wide.
struct ScoreTile {
  Mapped mapped;
  bool is_turned;  ///< its lines are keys, and not rows
  int line, lines, strips;

  int size() const { return line * lines * strips; }
  int bytes() const { return kir::tile_line_bytes * lines * strips; }
};
/// For blocks of this size. Tile loads cannot take the others, which the consumers read in place.
std::vector<ScoreTile> find_score_tiles(const ir::Graph& graph, const Attention& attention, int rows, int keys);

class ScoreTiles {
 public:
  ScoreTiles(KernelWriter& writer, const Attention& attention, std::vector<ScoreTile> tiles, int stages);

  /// For one thread, which has seen the stage free. If there are tiles, this is one arrival.
  void fill(const ScoreBlock& block, const Ring& ring, const Turn& turn);
  /// Supplies them for the scores at `at`, which start at this row and column of the block.
  void bind(Evaluator& evaluator, ir::Index at, kir::Value stage, kir::Value row, kir::Value column);

 private:
  kir::Value start_of(const ScoreTile& tile, kir::Value stage);
  kir::Value place_in(const ScoreTile& tile, kir::Value line, kir::Value along);

  KernelWriter& writer_;
  kir::Builder& b_ = writer_.builder();
  const Attention& attention_;
  std::vector<ScoreTile> tiles_;
  std::vector<kir::Memory> arrays_;
  std::vector<int> maps_;
};

}  // namespace ingot::codegen::gpu::hopper
