// The two rows that a thread of a consumer has a part of.
#pragma once
#include "codegen/schedule/gpu/attention/partials.hpp"
#include "codegen/schedule/masks.hpp"

namespace ingot::codegen::gpu::hopper {

/// What they have gathered from the keys so far.
struct Rows {
  std::array<RowState, 2> states;  ///< whose totals are only of the thread's own columns
  kir::Values sums;                ///< for each result

  /// Appends them to the values that a loop or a branch yields.
  kir::Values after(kir::Values values) const;
  /// Takes as many from the end of such values.
  Rows taken_from(kir::Values& values) const;
};

/// Which of the two rows a lane of the sums is in.
inline std::size_t half_of(std::size_t lane) { return lane / 2 % 2; }
kir::Value row_in(KernelWriter& writer, const ScoreBlock& block, std::size_t half);
kir::Value across_row(kir::Builder& b, ir::Op op, kir::Value value);

/// Runs the epilogue of one result.
void finish_rows(KernelWriter& writer, const Attention& attention, const ScoreBlock& block, kir::Value sums,
                 const std::array<RowState, 2>& states);

/// Stores a thread's part of a block of scores, which is laid out as their sums are.
void keep_scores(KernelWriter& writer, const Attention& attention, const ScoreBlock& block, kir::Value scores);

/// Leaves what one of several splits has found for a later launch.
void store_partial_rows(KernelWriter& writer, const Attention& attention, const ScoreBlock& block, kir::Value sums,
                        const std::array<RowState, 2>& states, const Partials& partials, kir::Value splits,
                        kir::Value split);

}  // namespace ingot::codegen::gpu::hopper
