// The shape of a Hopper attention kernel.
#pragma once
#include "codegen/schedule/gpu/attention/hopper/key_vectors.hpp"
#include "codegen/schedule/gpu/attention/hopper/score_tiles.hpp"
#include "codegen/schedule/gpu/product/hopper/supply.hpp"

namespace ingot::codegen::gpu::hopper {

struct Blocking {
  int consumers = 0;  ///< warpgroups, each with one block of rows
  int keys = 0;       ///< in a block
  /// See weigh_block. Such a consumer also starts a block's scores right behind the last block's product with the
  /// values, which keeps the matrix unit busy for as long as the other needs for its weights.
  bool keeps_shifts = false;
  bool has_score_tiles = true;  ///< if there are any to have
  int stages = 0, query_stages = 1;
  std::int64_t splits = 1;  ///< sweeps that share the keys of a tile of rows, and leave their parts to be merged

  int rows() const { return consumers * block_rows; }
};

/// The attention itself, and its rider.
inline std::vector<const Attention*> results_of(const Attention& attention) {
  return attention.rider == nullptr ? std::vector{&attention} : std::vector{&attention, attention.rider};
}

/// Whose masks hold for all of those.
inline const Attention& least_masked(const Attention& attention) { return *results_of(attention).back(); }

/// What stays in workgroup memory while the keys go by, and what a stage holds of those.
struct AttentionTiles {
  AttentionTiles(const Problem& problem, const Attention& attention, const Blocking& blocking);

  std::vector<FactorTile> queries;  ///< the scores' left factors
  std::vector<FactorTile> keys;     ///< their right ones, and then the values, unless they are one of those
  std::vector<KeyVector> vectors;
  std::vector<ScoreTile> scores;
  std::vector<std::size_t> values;  ///< for each result, the one of `keys` that has its values
  int width = 0;                    ///< of the result, in whole lines
  int columns = 0;                  ///< of its sums

  bool gathers() const;
  /// The arrivals that a stage takes for the vectors and the scores' tiles.
  int helpers() const { return (vectors.empty() ? 0 : warp_size) + (scores.empty() ? 0 : 1); }
};

/// Of a thread.
struct RegisterShares {
  int producer, consumer;
};
RegisterShares share_registers(const Blocking& blocking, bool gathers);

/// Those that fit, the likeliest first. None if the attention has no use for warpgroups.
std::vector<Blocking> choose_blockings(const Problem& problem, const Attention& attention);

}  // namespace ingot::codegen::gpu::hopper
