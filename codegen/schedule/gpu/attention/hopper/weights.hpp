// What a consumer does between its products, in the registers that hold their sums.
#pragma once
#include "codegen/schedule/gpu/attention/hopper/key_vectors.hpp"
#include "codegen/schedule/masks.hpp"

namespace ingot::codegen::gpu::hopper {

/// Of a thread's two rows. Its totals are only of its own columns.
using RowStates = std::array<RowState, 2>;

struct Weighed {
  kir::Values weights;  ///< for each result and each line of keys, still in F32
  RowStates states;
  std::array<kir::Value, 2> decays;  ///< what earlier sums must be multiplied by; absent with no softmax
};

/// A consumer's own block, once it is multiplied.
struct Scored {
  ScoreBlock block;
  kir::Values sums;  ///< for each score
  KeyVectors& vectors;
  kir::Value stage;
};

Weighed weigh_block(KernelWriter& writer, const Attention& attention, const Scored& scored, const RowStates& before);

kir::Values decayed(kir::Builder& b, const kir::Values& sums, const Weighed& weighed);

/// Runs the epilogue of the consumer's rows.
void finish_rows(KernelWriter& writer, const Attention& attention, const ScoreBlock& block, kir::Value sums,
                 const RowStates& states);

}  // namespace ingot::codegen::gpu::hopper
