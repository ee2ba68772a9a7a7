#include "codegen/schedule/gpu/attention/hopper/score_tiles.hpp"

#include <algorithm>

#include "codegen/schedule/gpu/attention/hopper/blocking.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

using fusion::Access;
using ir::Index;
using kir::Value;

constexpr std::size_t max_tiles = 2;

std::vector<Access> accesses_at(const ir::Graph& graph, ir::Indices& indices, const Attention& attention, Index at) {
  std::vector<ir::NodeId> weights;
  for (const Attention* result : results_of(attention)) weights.push_back(result->values.left.node);
  return fusion::accesses(graph, indices, weights, at);
}

Index index_of(const ScoreTile& tile, const std::vector<Access>& accesses) {
  return std::ranges::find(accesses, tile.mapped.input, &Access::input)->index;
}

}  // namespace

std::vector<ScoreTile> find_score_tiles(const ir::Graph& graph, const Attention& attention, int rows, int keys) {
  ir::Indices indices;
  const Index batch = indices.variable(attention.batches), row = indices.variable(attention.rows),
              key = indices.variable(attention.keys), zero = indices.constant(0);
  const auto at = [&](Index its_row, Index its_key) {
    return accesses_at(graph, indices, attention, attention.score_index(indices, batch, its_row, its_key));
  };
  const std::vector<Access> accesses = at(row, key), corners = at(zero, zero);
  std::vector<ScoreTile> tiles;
  for (const auto& [input, index] : accesses) {
    const auto corner = std::ranges::find(corners, input, &Access::input);
    if (tiles.size() == max_tiles || corner == corners.end() || std::ranges::count(accesses, input, &Access::input) > 1)
      continue;
    const std::optional<Strided> strided = as_strided(graph, indices, {input, index}, corner->index, row, key);
    if (!strided || strided->outer_stride == 0 || strided->depth_stride == 0) continue;
    const bool is_turned = strided->outer_stride < strided->depth_stride;
    const int line = kir::tile_line_bytes / ir::size_of(graph[input].dtype);
    if (const auto mapped =
            as_mapped_in_place(*strided, graph[input].dtype, is_turned, attention.rows, attention.keys)) {
      tiles.push_back({*mapped, is_turned, line, is_turned ? keys : rows,
                       static_cast<int>(ir::ceil_div(is_turned ? rows : keys, line))});
    }
  }
  return tiles;
}

ScoreTiles::ScoreTiles(KernelWriter& writer, const Attention& attention, std::vector<ScoreTile> tiles, int stages)
    : writer_(writer), attention_(attention), tiles_(std::move(tiles)) {
  for (const ScoreTile& tile : tiles_) {
    const ir::NodeId input = tile.mapped.input;
    arrays_.push_back(
        b_.add_workgroup_array(writer.problem().graph()[input].dtype, std::int64_t{stages} * tile.size()));
    b_.kernel().workgroup_arrays.back().holds_tiles = true;
    maps_.push_back(tile.mapped.add_map(writer, writer.buffer(input), tile.lines));
  }
}

Value ScoreTiles::start_of(const ScoreTile& tile, Value stage) {
  return b_.mul(b_.cast(stage, writer_.index_type()), tile.size());
}

void ScoreTiles::fill(const ScoreBlock& block, const Ring& ring, const Turn& turn) {
  if (tiles_.empty()) return;
  int bytes = 0;
  for (const ScoreTile& tile : tiles_) bytes += tile.bytes();
  ring.mark_full_after_bytes(turn, writer_.builder().integer(DType::I32, bytes));
  ir::Indices& indices = writer_.indices();
  const Index zero = indices.constant(0), batch = writer_.variable(block.batch, attention_.batches);
  const std::vector<Access> corners =
      accesses_at(writer_.problem().graph(), indices, attention_, attention_.score_index(indices, batch, zero, zero));
  for (std::size_t i = 0; i < tiles_.size(); ++i) {
    const ScoreTile& tile = tiles_[i];
    const Value start = writer_.value(index_of(tile, corners));
    for (std::int64_t left = 0; left < std::int64_t{tile.strips} * tile.line; left += tile.line) {
      ring.load_tile(turn, arrays_[i], b_.add(start_of(tile, turn.stage), left * tile.lines),
                     {maps_[i], start, tile.is_turned ? block.key : block.row,
                      b_.add(tile.is_turned ? block.row : block.key, left)});
    }
  }
}

Value ScoreTiles::place_in(const ScoreTile& tile, Value line, Value along) {
  const Value strip = b_.mul(b_.quotient(along, tile.line), std::int64_t{tile.line} * tile.lines);
  return b_.add(strip, swizzled(b_, line, b_.remainder(along, tile.line), tile.line));
}

void ScoreTiles::bind(Evaluator& evaluator, Index at, Value stage, Value row, Value column) {
  if (tiles_.empty()) return;
  const std::vector<Access> accesses = accesses_at(writer_.problem().graph(), writer_.indices(), attention_, at);
  const int lanes = writer_.lanes(at);
  for (std::size_t i = 0; i < tiles_.size(); ++i) {
    const ScoreTile& tile = tiles_[i];
    const Value place = tile.is_turned ? place_in(tile, b_.add(column, b_.ramp(writer_.index_type(), lanes)), row)
                                       : place_in(tile, row, column);
    evaluator.bind(tile.mapped.input, {index_of(tile, accesses)},
                   b_.load(arrays_[i], b_.add(start_of(tile, stage), place), lanes, tile.is_turned ? 1 : lanes));
  }
}

}  // namespace ingot::codegen::gpu::hopper
