#include "codegen/schedule/gpu/attention/hopper/blocking.hpp"

#include <algorithm>

#include "codegen/kir/matrices.hpp"
#include "codegen/schedule/gpu/attention/hopper/shifts.hpp"
#include "codegen/schedule/gpu/attention/partials.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

constexpr int min_stages = 2, max_stages = 4;
constexpr int keys_in_flight = 256;                    // which matter more than a second stage for the queries
constexpr int signal_bytes = 2 * kir::tile_alignment;  // of two rings, each before its tiles
constexpr int spare_registers = 24;                    // beside sums, scores and weights
constexpr std::size_t max_candidates = 4;
// With fewer, most of a warpgroup's product would be padding. Empty rows still hide behind loading the keys.
constexpr std::int64_t min_keys = 17;

FactorTile tile_of(const Product& product, const Factor& factor, int outer, std::int64_t depth) {
  return {&product, factor, as_mapped_in_place(product, factor), outer,
          static_cast<int>(ir::ceil_div(depth, line_length(product)))};
}

// A backward pass multiplies by the keys, or the queries, a second time.
bool are_one_matrix(const FactorTile& keys, const FactorTile& values) {
  ir::Indices indices;
  const ir::Index batch = indices.variable(keys.product->batches);
  return keys.mapped && keys.mapped == values.mapped && !keys.factor.is_turned && values.factor.is_turned &&
         keys.factor.outer >= keys.outer &&
         keys.product->start_index(indices, keys.factor, batch) ==
             values.product->start_index(indices, values.factor, batch);
}

// No result is wider than the widest product.
int fewest_columns(std::int64_t width) {
  auto columns = static_cast<int>(width);
  while (!kir::is_warpgroup_width(columns)) ++columns;
  return columns;
}

int bytes_of(const std::vector<FactorTile>& tiles) {
  int lines = 0;
  for (const FactorTile& tile : tiles) lines += tile.lines();
  return lines * kir::tile_line_bytes;
}

// Tells whether there is room for enough. A second one for the queries lets a sweep start at once.
bool count_stages(const Problem& problem, const AttentionTiles& tiles, Blocking& blocking) {
  int stage_bytes = bytes_of(tiles.keys);
  for (const KeyVector& vector : tiles.vectors) stage_bytes += blocking.keys * ir::size_of(vector.dtype);
  for (const ScoreTile& tile : tiles.scores) stage_bytes += tile.bytes();
  for (const int query_stages : {2, 1}) {
    const int room =
        problem.target.large_workgroup_memory_bytes - signal_bytes - query_stages * bytes_of(tiles.queries);
    blocking.query_stages = query_stages;
    blocking.stages = std::min(max_stages, room / stage_bytes);
    const int wanted = query_stages == 1 ? min_stages : keys_in_flight / blocking.keys;
    if (blocking.stages >= std::min(max_stages, wanted + (blocking.keeps_shifts ? 1 : 0))) return true;
  }
  return false;
}

// Weights need registers of their own where the scores outlive them: to be done again, or for a second result.
bool fits_registers(const AttentionTiles& tiles, const Blocking& blocking) {
  const int scores = static_cast<int>(tiles.queries.size()) * blocking.keys / 2,
            weights = blocking.keeps_shifts || tiles.values.size() > 1 ? blocking.keys / 4 : 0;
  const int sums = static_cast<int>(tiles.values.size()) * tiles.columns / 2;
  return sums + scores + weights + spare_registers <= share_registers(blocking, tiles.gathers()).consumer;
}

bool has_use_for_warpgroups(const Problem& problem, const Attention& attention) {
  const DType dtype = attention.values.factor_type;
  return problem.target.has_warpgroups && ir::is_half(dtype) && attention.keys >= min_keys &&
         std::ranges::count(attention.scores, dtype, &Product::factor_type) == std::ssize(attention.scores);
}

}  // namespace

AttentionTiles::AttentionTiles(const Problem& problem, const Attention& attention, const Blocking& blocking)
    : vectors(find_key_vectors(problem.graph(), attention)),
      width(static_cast<int>(ir::round_up(attention.width, line_length(attention.values)))),
      columns(problem.is_exact() ? fewest_columns(attention.width) : width) {
  if (blocking.has_score_tiles) scores = find_score_tiles(problem.graph(), attention, blocking.rows(), blocking.keys);
  for (const Product& score : attention.scores) {
    queries.push_back(tile_of(score, score.left, blocking.rows(), score.depth));
    keys.push_back(tile_of(score, score.rights[0], blocking.keys, score.depth));
  }
  for (const Attention* result : results_of(attention)) {
    const FactorTile own = tile_of(result->values, result->values.rights[0], width, blocking.keys);
    values.push_back(std::ranges::find_if(keys, [&](const FactorTile& tile) { return are_one_matrix(tile, own); }) -
                     keys.begin());
    if (values.back() == keys.size()) keys.push_back(own);
  }
}

bool AttentionTiles::gathers() const {
  const auto is_gathered = [](const FactorTile& tile) { return !tile.mapped; };
  return std::ranges::any_of(queries, is_gathered) || std::ranges::any_of(keys, is_gathered);
}

RegisterShares share_registers(const Blocking& blocking, bool gathers) {
  if (blocking.consumers == 1) return {248, 248};
  return gathers ? RegisterShares{88, 208} : RegisterShares{40, 232};
}

std::vector<Blocking> choose_blockings(const Problem& problem, const Attention& attention) {
  if (!has_use_for_warpgroups(problem, attention)) return {};
  // In the order of their times on an H200, where three consumers were never the quickest.
  constexpr std::array likely{Blocking{2, 128, true}, Blocking{2, 128}, Blocking{2, 64, true},
                              Blocking{2, 64},        Blocking{1, 128}, Blocking{1, 64}};
  // A gate could raise the larger weights past what F16 holds.
  const bool may_keep_shifts = takes_any_shift(problem.graph(), attention.parts) &&
                               !(attention.has_gates() && attention.values.factor_type == DType::F16);
  std::vector<Blocking> fitting;
  for (const bool has_score_tiles : {true, false}) {
    for (Blocking blocking : likely) {
      blocking.has_score_tiles = has_score_tiles;
      const AttentionTiles tiles(problem, attention, blocking);
      blocking.splits = choose_splits(problem, attention, blocking.rows(), blocking.keys, problem.target.processors);
      const bool has_rows = blocking.rows() - block_rows < attention.rows;
      if (has_rows && (may_keep_shifts || !blocking.keeps_shifts) && fits_registers(tiles, blocking) &&
          count_stages(problem, tiles, blocking) && fitting.size() < max_candidates)
        fitting.push_back(blocking);
    }
    if (!fitting.empty()) break;
  }
  return fitting;
}

}  // namespace ingot::codegen::gpu::hopper
