// Biases and masks in memory run along the keys, while a panel's lanes are rows. So they are turned, a block at a time.
#pragma once
#include "codegen/schedule/cpu/attention/tiles.hpp"
#include "codegen/schedule/masks.hpp"

namespace ingot::codegen::cpu {

class TurnedInputs {
 public:
  /// Inputs for which the tiles leave no room are gathered instead.
  TurnedInputs(KernelWriter& writer, const AttentionWork& work, const AttentionTiles& tiles);

  struct Coordinates {
    ir::Index batch, row, key;
  };

  void fill(ir::Index batch, const ScoreBlock& block, kir::Value key_count);
  /// Supplies their elements for a panel's rows, at the block's key number `key`.
  void bind(Evaluator& evaluator, const Coordinates& at, const Mask& mask, kir::Value key);

 private:
  struct Turned {
    fusion::Access access;  ///< in terms of the unknowns
    kir::Memory array;      ///< a vector for each key
  };

  ir::Index substitute(ir::Index index, const Coordinates& at);
  kir::Values load_square(const Turned& turned, ir::Index batch, kir::Value first_row, kir::Value first_key);

  KernelWriter& writer_;
  kir::Builder& b_ = writer_.builder();
  const Attention& attention_;
  int lanes_, panel_, block_keys_;
  Coordinates unknowns_;
  std::vector<Turned> turned_;
};

}  // namespace ingot::codegen::cpu
