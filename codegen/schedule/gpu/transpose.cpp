#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "codegen/schedule/evaluator.hpp"
#include "codegen/schedule/gpu/schedules.hpp"
#include "codegen/schedule/gpu/traffic.hpp"
#include "fusion/products.hpp"
#include "ir/access.hpp"

namespace ingot::codegen::gpu {
namespace {

using ir::NodeId;
using kir::Value;

constexpr int threads = 256;
constexpr int tile_side = 64;
// Across a shorter width, or within a smaller matrix, neighbouring threads already share their cache lines.
constexpr std::int64_t min_side = 12, min_short_area = 1024;
constexpr std::int64_t min_elements = 4096;

/// A node of the output's size, and the views through which the output reads it.
struct Read {
  NodeId node;
  std::vector<NodeId> views = {};

  ir::Index index(const ir::Graph& graph, ir::Indices& indices, ir::Index in_output) const {
    for (const NodeId view : views) in_output = ir::operand_index(indices, graph, graph[view], 0, in_output);
    return in_output;
  }
};

/// Digits of the output's position along which something else is contiguous, in its order: the fastest first.
using Grain = std::vector<Digit>;

/// The output as matrices. It is contiguous along their width, and the turned nodes along their height.
struct Tiling {
  Grain grain;  ///< of the height
  std::int64_t batches = 0, height = 0, width = 0;
  std::vector<Read> turned;
  std::vector<NodeId> inputs_in_place;
  int tile_height = 0, tile_width = 0;
  int lanes_down = 1, lanes_across = 1;
  /// A tile has all of a short height, and vectors run on from one column into the next.
  bool is_short = false;

  // The padding spreads a column of the tile over all banks.
  std::int64_t pitch() const { return tile_width + 1; }
};

std::int64_t extent_of(const Grain& grain) {
  return std::transform_reduce(grain.begin(), grain.end(), std::int64_t{1}, std::multiplies(),
                               std::mem_fn(&Digit::extent));
}

// It takes digits until it fills a tile, and leaves the output a width.
Grain grain_of(const Problem& problem, const ir::Indices& indices, ir::Index index, ir::Index counter) {
  Grain grain;
  while (const std::optional<Digit> digit = contiguous_digit(indices, index, counter, extent_of(grain))) {
    if (!grain.empty() && (!problem.is_exact() || extent_of(grain) >= tile_side || digit->divisor < min_side)) break;
    grain.push_back(*digit);
  }
  return grain;
}

// That of everything large behind a node, if they agree.
Grain grain_behind(const Problem& problem, const Read& read) {
  const ir::Graph& graph = problem.graph();
  ir::Indices indices;
  const ir::Index at = indices.variable(graph[read.node].size());
  Grain common;
  for (const auto& [input, index] :
       fusion::accesses(graph, indices, std::array{read.node}, read.index(graph, indices, at))) {
    if (!is_streamed(graph[input], graph[read.node].size())) continue;
    Grain grain = grain_of(problem, indices, index, at);
    if (!common.empty()) grain.erase(std::ranges::mismatch(grain, common).in1, grain.end());
    if (grain.empty()) return {};
    common = std::move(grain);
  }
  return common;
}

/// Whether the digits leave others between them, and none overlap.
bool divides_up(Grain grain, std::int64_t extent) {
  std::ranges::sort(grain, std::greater(), &Digit::divisor);
  return std::ranges::all_of(grain, [&](const Digit& digit) {
    return std::exchange(extent, digit.divisor) % (digit.divisor * digit.extent) == 0;
  });
}

void add_turned(const Problem& problem, const Read& read, const Grain& grain, Tiling& tiling) {
  const std::int64_t width = std::ranges::min(grain, {}, &Digit::divisor).divisor, height = extent_of(grain);
  const std::int64_t least_width = height < min_side ? min_short_area / height : min_side;
  if (width < least_width || (height < min_side && !problem.is_exact())) return;
  if (!divides_up(grain, problem.graph()[read.node].size()) || (!tiling.turned.empty() && grain != tiling.grain))
    return;
  tiling.turned.push_back(read);
  tiling.grain = grain;
  tiling.width = width;
  tiling.height = height;
}

// Walks back from the outputs for as long as a node is read in place, or what is behind it lies in several ways.
void find_turned(const Problem& problem, std::int64_t extent, Tiling& tiling) {
  const ir::Graph& graph = problem.graph();
  ir::Indices indices;
  const ir::Index at = indices.variable(extent);
  std::map<std::pair<NodeId, ir::Index>, Read, std::greater<>> reads;
  for (const NodeId output : graph.outputs) reads.try_emplace({output, at}, Read{output});
  for (const auto& [key, read] : reads) {
    const ir::Node& node = graph[read.node];
    if (node.size() != extent) continue;
    const bool is_in_place = key.second == at && (node.op == ir::Op::Input || fusion::keeps_elements(node));
    if (const Grain grain = is_in_place ? Grain() : grain_behind(problem, read); !grain.empty()) {
      add_turned(problem, read, grain, tiling);
    } else if (ir::is_scalar(node.op) || ir::is_view(node.op)) {
      for (int k = 0; k < node.arity(); ++k) {
        Read next{node.operand_ids[k], read.views};
        if (ir::is_view(node.op)) next.views.push_back(read.node);
        reads.try_emplace({next.node, next.index(graph, indices, at)}, next);
      }
    } else if (is_in_place) {
      tiling.inputs_in_place.push_back(read.node);
    }
  }
}

std::optional<Tiling> choose_tiling(const Problem& problem) {
  const ir::Graph& graph = problem.graph();
  const std::vector<std::int64_t> extents = fusion::root_sizes(graph);
  if (extents.size() != 1 || extents[0] < min_elements) return std::nullopt;
  Tiling tiling;
  find_turned(problem, extents[0], tiling);
  if (tiling.turned.empty()) return std::nullopt;
  tiling.batches = extents[0] / (tiling.height * tiling.width);

  const Traffic traffic = measure_traffic(problem, extents[0]);
  int bytes = 0;
  for (const Read& read : tiling.turned) bytes += ir::size_of(graph[read.node].dtype);
  const auto side_for = [&](std::int64_t extent, std::int64_t most) {
    return static_cast<int>(problem.is_exact() ? std::min(power_of_two_above(extent), most) : most);
  };
  tiling.is_short = problem.is_exact() && tiling.height < tile_side;
  tiling.tile_height = tiling.is_short ? static_cast<int>(tiling.height) : tile_side;
  tiling.tile_width = side_for(tiling.width, power_of_two_above(tile_side * tile_side / tiling.tile_height));
  const auto area = [&] { return tiling.tile_height * tiling.tile_width; };
  while (tiling.tile_height * tiling.pitch() * bytes > problem.target.workgroup_memory_bytes ||
         area() > threads * traffic.max_elements) {
    (tiling.tile_height >= tiling.tile_width && !tiling.is_short ? tiling.tile_height : tiling.tile_width) /= 2;
  }
  if (area() < threads) return std::nullopt;

  const int lanes =
      std::min({traffic.lanes, static_cast<int>(std::bit_floor<unsigned>(area() / threads)), tiling.tile_width});
  const auto lanes_along = [&](std::int64_t extent) {
    return problem.is_exact() ? static_cast<int>(std::gcd(lanes, extent)) : 1;
  };
  tiling.lanes_down = lanes_along(tiling.is_short ? tiling.height * tiling.width : tiling.height);
  tiling.lanes_across = lanes_along(tiling.width);
  return tiling;
}

/// Some neighbouring elements of the tile: where they are in the output, and in workgroup memory.
struct Cell {
  Position in_output;
  Value in_tile, is_in_tile = {};
};

class TileWriter {
 public:
  TileWriter(const Problem& problem, const Tiling& tiling)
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
      for (std::size_t i = 0; const Read& turned : tiling_.turned) {
        evaluator_.bind(turned.node, position(turned, cell),
                        b_.load(tiles[i++], cell.in_tile, tiling_.lanes_across, 1, cell.is_in_tile));
      }
      positions.push_back(cell.in_output);
    }
    evaluator_.store(writer_.problem().graph().outputs, positions);
    return writer_.finish(tiling_.batches * tiles_down * tiles_across);
  }

 private:
  Position position(const Read& read, const Cell& cell) {
    return {read.index(writer_.problem().graph(), writer_.indices(), cell.in_output.index), cell.in_output.mask};
  }

  std::vector<kir::Memory> fill_tiles(const std::vector<Cell>& cells) {
    std::vector<kir::Memory> tiles;
    for (const Read& turned : tiling_.turned) {
      const auto evaluate = [&](const Cell& cell) { return evaluator_.evaluate(turned.node, position(turned, cell)); };
      tiles.push_back(
          b_.add_workgroup_array(writer_.problem().graph()[turned.node].dtype, tiling_.tile_height * tiling_.pitch()));
      for (const Cell& cell : cells) evaluate(cell);
      for (const Cell& cell : cells)
        b_.store(tiles.back(), cell.in_tile, b_.splat(evaluate(cell), tiling_.lanes_down), 1, cell.is_in_tile);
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
      if (down && tiling_.is_short) {
        result.push_back(cell_over_columns(vector));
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

  Cell cell(Value y, Value x, int lanes_down, int lanes_across) {
    const Value row = b_.add(top_, y), column = b_.add(left_, x);
    const ir::Index row_index = writer_.aligned_run(b_.quotient(row, lanes_down), lanes_down, tiling_.height);
    const ir::Index column_index = writer_.aligned_run(b_.quotient(column, lanes_across), lanes_across, tiling_.width);
    const Value is_inside = b_.both(writer_.is_within(row, tiling_.height, tiling_.tile_height, Role::Rows),
                                    writer_.is_within(column, tiling_.width, tiling_.tile_width, Role::Columns));
    const Value lane = b_.ramp(writer_.index_type(), lanes_down * lanes_across);
    return {{element(row_index, column_index), {is_inside}},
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
    const Value each = b_.add(b_.mul(vector, lanes), b_.ramp(writer_.index_type(), lanes));
    return {{element(indices.modulo(at, height), indices.divide(at, height)), {is_inside}},
            b_.add(b_.mul(b_.remainder(each, height), tiling_.pitch()), b_.quotient(each, height))};
  }

  // The batch's digits are those that lie between the height's.
  ir::Index element(ir::Index row, ir::Index column) {
    ir::Indices& indices = writer_.indices();
    std::map<std::int64_t, std::pair<std::int64_t, ir::Index>> digits;
    for (const auto& [divisor, extent] : tiling_.grain) {
      digits[divisor] = {extent, indices.modulo(row, extent)};
      row = indices.divide(row, extent);
    }
    ir::Index at = column, batch = batch_;
    std::int64_t below = tiling_.width;
    for (const auto& [divisor, digit] : digits) {
      at = indices.multiply_add(indices.modulo(batch, divisor / below), below, at);
      at = indices.multiply_add(digit.second, divisor, at);
      batch = indices.divide(batch, divisor / below);
      below = divisor * digit.first;
    }
    return indices.multiply_add(batch, below, at);
  }

  const Tiling& tiling_;
  KernelWriter writer_;
  kir::Builder& b_;
  Evaluator evaluator_;
  Value top_, left_;
  ir::Index batch_;
};

}  // namespace

std::optional<Schedule> tiled_transpose(const Problem& problem) {
  const std::optional<Tiling> tiling = choose_tiling(problem);
  if (!tiling) return std::nullopt;
  return Schedule::of(fmt::format("transpose of {} x {} x {} in tiles of {} x {}", tiling->batches, tiling->height,
                                  tiling->width, tiling->tile_height, tiling->tile_width),
                      TileWriter(problem, *tiling).write());
}

}  // namespace ingot::codegen::gpu
