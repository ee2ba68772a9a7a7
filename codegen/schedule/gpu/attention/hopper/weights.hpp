// What a consumer does between its products, in the registers that hold their sums.
#pragma once
#include "codegen/schedule/gpu/attention/hopper/key_vectors.hpp"
#include "codegen/schedule/gpu/attention/hopper/rows.hpp"
#include "codegen/schedule/gpu/attention/hopper/score_tiles.hpp"

namespace ingot::codegen::gpu::hopper {

/// A consumer's own block, once it is multiplied.
struct Scored {
  ScoreBlock block;
  kir::Values sums;  ///< for each score
  KeyVectors& vectors;
  ScoreTiles& tiles;
  kir::Value stage, top;  ///< the block's, and its first row there
};

struct Weighed {
  Rows rows;            ///< whose sums still lack this block
  kir::Values weights;  ///< for each result and each line of keys, in the values' type
};

/// If it `keeps_shifts`, a softmax looks for new peaks only where the old ones prove too low.
Weighed weigh_block(KernelWriter& writer, const Attention& attention, const Scored& scored, const Rows& before,
                    bool keeps_shifts);

}  // namespace ingot::codegen::gpu::hopper
