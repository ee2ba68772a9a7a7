#include <fmt/core.h>

#include <map>
#include <utility>

#include "codegen/schedule/evaluator.hpp"
#include "codegen/schedule/gpu/schedules.hpp"
#include "codegen/schedule/gpu/transposition.hpp"

namespace ingot::codegen::gpu {
namespace {

using ir::NodeId;
using kir::Value;

constexpr int threads = Transposition::threads;
constexpr int min_strips = 8, min_columns = 32;

/// Some neighbouring elements of the tile: where they are in the output, and in workgroup memory.
struct Cell {
  Position in_output;
  Value in_tile, is_in_tile = {};
};

class TileWriter {
 public:
  TileWriter(const Problem& problem, const Transposition& tiling)
      : tiling_(tiling), writer_(problem, "transpose", threads), b_(writer_.builder()), evaluator_(writer_) {}

  Launch write() {
    const std::int64_t tiles_down = ir::ceil_div(tiling_.height, tiling_.tile_height);
    const std::int64_t tiles_across = ir::ceil_div(tiling_.width, tiling_.tile_width);
    const Value across = writer_.size(tiles_across, Role::Columns), down = writer_.size(tiles_down, Role::Rows);
    const Value band = b_.quotient(writer_.workgroup_id(), across);
    left_ = b_.mul(b_.remainder(writer_.workgroup_id(), across), tiling_.tile_width);
    top_ = b_.mul(b_.remainder(band, down), tiling_.tile_height);
    batch_ = writer_.variable(b_.quotient(band, down), tiling_.batches);

    const std::vector<Cell> read = cells(true), written = cells(false);
    for (const Cell& cell : written) {
      for (const NodeId input : tiling_.inputs_in_place) evaluator_.evaluate(input, cell.in_output);
    }
    const std::vector<kir::Memory> tiles = fill_tiles(read);
    b_.barrier();
    std::vector<Position> positions;
    for (const Cell& cell : written) {
      for (std::size_t i = 0; const ViewedNode& turned : tiling_.turned) {
        evaluator_.bind(turned.node, position(turned, cell),
                        b_.load(tiles[i++], cell.in_tile, tiling_.lanes_across, 1, cell.is_in_tile));
      }
      positions.push_back(cell.in_output);
    }
    evaluator_.store(writer_.problem().graph().outputs, positions);
    return writer_.finish(tiling_.batches * tiles_down * tiles_across);
  }

 private:
  Position position(const ViewedNode& read, const Cell& cell) {
    return {read.index(writer_.problem().graph(), writer_.indices(), cell.in_output.index), cell.in_output.mask};
  }

  std::vector<kir::Memory> fill_tiles(const std::vector<Cell>& cells) {
    std::vector<kir::Memory> tiles;
    for (const ViewedNode& turned : tiling_.turned) {
      const auto evaluate = [&](const Cell& cell) { return evaluator_.evaluate(turned.node, position(turned, cell)); };
      tiles.push_back(b_.add_workgroup_array(writer_.problem().graph()[turned.node].dtype, tiling_.tile_size()));
      for (const Cell& cell : cells) evaluate(cell);
      for (const Cell& cell : cells)
        b_.store(tiles.back(), cell.in_tile, b_.splat(evaluate(cell), tiling_.lanes_down),
                 tiling_.is_short ? tiling_.lanes_down : 1, cell.is_in_tile);
    }
    return tiles;
  }

  // This thread's share of the tile, with lanes and neighbouring threads running down it or across it.
  std::vector<Cell> cells(bool down) {
    const int lanes = down ? tiling_.lanes_down : tiling_.lanes_across;
    const int line = (down ? tiling_.tile_height : tiling_.tile_width) / lanes;
    const int count = tiling_.tile_height * tiling_.tile_width / lanes;
    std::vector<Cell> result;
    for (int first = 0; first < count; first += threads) {
      const Value vector = b_.add(writer_.thread_id(), first);
      if (tiling_.is_short) {
        result.push_back(down ? cell_over_columns(vector) : cell_in_strips(vector, line));
      } else {
        const Value along = b_.mul(b_.remainder(vector, line), lanes), beside = b_.quotient(vector, line);
        result.push_back(down ? cell(along, beside, lanes, 1) : cell(beside, along, 1, lanes));
      }
      if (first + threads <= count) continue;
      result.back().is_in_tile = b_.less(vector, count);
      result.back().in_output.mask.any = b_.both(result.back().in_output.mask.any, result.back().is_in_tile);
    }
    return result;
  }

  Position in_output(Value y, Value x, int lanes_down, int lanes_across) {
    const Value row = b_.add(top_, y), column = b_.add(left_, x);
    const ir::Index row_index = writer_.aligned_run(b_.quotient(row, lanes_down), lanes_down, tiling_.height);
    const ir::Index column_index = writer_.aligned_run(b_.quotient(column, lanes_across), lanes_across, tiling_.width);
    const Value is_inside = b_.both(writer_.is_within(row, tiling_.height, tiling_.tile_height, Role::Rows),
                                    writer_.is_within(column, tiling_.width, tiling_.tile_width, Role::Columns));
    return {element(row_index, column_index), {is_inside}};
  }

  Cell cell(Value y, Value x, int lanes_down, int lanes_across) {
    const Value lane = b_.ramp(writer_.index_type(), lanes_down * lanes_across);
    return {in_output(y, x, lanes_down, lanes_across),
            b_.add(b_.add(b_.mul(y, tiling_.pitch()), x), b_.mul(lane, lanes_down > 1 ? tiling_.pitch() : 1))};
  }

  Cell cell_over_columns(Value vector) {
    ir::Indices& indices = writer_.indices();
    const int lanes = tiling_.lanes_down;
    const std::int64_t height = tiling_.height, area = height * tiling_.width;
    const Value in_matrix = b_.add(b_.mul(b_.quotient(left_, lanes), height), vector);
    const ir::Index at = writer_.aligned_run(in_matrix, lanes, area);
    const Value is_inside =
        writer_.is_within(in_matrix, area / lanes, height * tiling_.tile_width / lanes, Role::Count);
    const Value first = b_.mul(vector, lanes);
    return {{element(indices.modulo(at, height), indices.divide(at, height)), {is_inside}},
            b_.add(first, b_.mul(b_.quotient(first, tiling_.strip()), tiling_.strip_padding()))};
  }

  // A subgroup takes a few rows of some strips, which are in different banks and still fill whole cache lines.
  Cell cell_in_strips(Value vector, int strips) {
    const int lanes = tiling_.lanes_across, together = std::min(strips, std::max(min_strips, min_columns / lanes));
    const Value piece = b_.quotient(vector, together), y = b_.remainder(piece, tiling_.height);
    const Value strip = b_.add(b_.mul(b_.quotient(piece, tiling_.height), together), b_.remainder(vector, together));
    const Value first = b_.add(b_.mul(strip, tiling_.strip() + tiling_.strip_padding()), y);
    return {in_output(y, b_.mul(strip, lanes), 1, lanes),
            b_.add(first, b_.mul(b_.ramp(writer_.index_type(), lanes), tiling_.height))};
  }

  // The batch's digits are those that lie between the height's.
  ir::Index element(ir::Index row, ir::Index column) {
    ir::Indices& indices = writer_.indices();
    std::map<std::int64_t, std::pair<std::int64_t, ir::Index>> by_divisor;
    for (const auto& [divisor, extent] : tiling_.digits) {
      by_divisor[divisor] = {extent, indices.modulo(row, extent)};
      row = indices.divide(row, extent);
    }
    ir::Index at = column, batch = batch_;
    std::int64_t below = tiling_.width;
    for (const auto& [divisor, digit] : by_divisor) {
      at = indices.multiply_add(indices.modulo(batch, divisor / below), below, at);
      at = indices.multiply_add(digit.second, divisor, at);
      batch = indices.divide(batch, divisor / below);
      below = divisor * digit.first;
    }
    return indices.multiply_add(batch, below, at);
  }

  const Transposition& tiling_;
  KernelWriter writer_;
  kir::Builder& b_;
  Evaluator evaluator_;
  Value top_, left_;
  ir::Index batch_;
};

}  // namespace

std::optional<Schedule> tiled_transpose(const Problem& problem) {
  const std::optional<Transposition> tiling = find_transposition(problem);
  if (!tiling) return std::nullopt;
  return Schedule::of(fmt::format("transpose of {} x {} x {} in tiles of {} x {}", tiling->batches, tiling->height,
                                  tiling->width, tiling->tile_height, tiling->tile_width),
                      TileWriter(problem, *tiling).write());
}

}  // namespace ingot::codegen::gpu
