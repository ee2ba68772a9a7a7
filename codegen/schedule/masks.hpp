// What the masks of attention say about a whole block of scores, found from the ranges of its indices as the kernel
// runs. So causal and sliding masks skip blocks however they are written, and whatever numbers they take.
#pragma once
#include "codegen/schedule/attention.hpp"

namespace ingot::codegen {

/// Scalars of the index type. The first row and key exist; the block may reach past the last ones.
struct ScoreBlock {
  kir::Value batch, row, key;
  int rows, keys;
};

/// Whether all the weights of a block are zero. Absent if that can never be told, or if every score is kept.
kir::Value is_hidden(KernelWriter& writer, const Attention& attention, const ScoreBlock& block);

/// The blocks of keys [first, end) outside which these rows' weights are zero. The block's key is not read. This many
/// neighbouring threads of a subgroup search together.
std::pair<kir::Value, kir::Value> visible_blocks(KernelWriter& writer, const Attention& attention, ScoreBlock block,
                                                 int threads = 1);

/// The two ways to evaluate a block.
struct BlockMasks {
  BlockMasks(KernelWriter& writer, const Attention& attention, const ScoreBlock& block);

  Evaluator careful;
  Evaluator carefree;      ///< leaves the masks out
  kir::Value is_clear;     ///< whether that will do, and all its keys exist. Absent if so in every block
  bool is_ragged = false;  ///< whether a block that is not clear may reach past the last key
};

/// Calls `body` with the evaluator that suits a block, and with whether that may reach past the last key. That can take
/// two copies of the body's code.
kir::Values with_masks(KernelWriter& writer, const Attention& attention, const ScoreBlock& block,
                       const std::function<kir::Values(Evaluator&, bool)>& body);

}  // namespace ingot::codegen
