#include <fmt/core.h>

#include <algorithm>
#include <map>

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
// Along a shorter axis, neighbouring threads already share their cache lines.
constexpr std::int64_t min_side = 12;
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

/// The output as [batches, height, width]. It is contiguous along the width, and the turned nodes along the height.
struct Tiling {
  std::int64_t batches = 0, height = 0, width = 0;
  std::vector<Read> turned;
  std::vector<NodeId> inputs_in_place;
  int tile_height = 0, tile_width = 0;
  int lanes_down = 1, lanes_across = 1;

  // The padding spreads a column of the tile over all banks.
  std::int64_t pitch() const { return tile_width + 1; }
};

// The digit of the output's position along which everything large behind a node is contiguous.
std::optional<Digit> contiguous_behind(const ir::Graph& graph, const Read& read) {
  ir::Indices indices;
  const ir::Index at = indices.variable(graph[read.node].size());
  std::optional<Digit> common;
  for (const auto& [input, index] :
       fusion::accesses(graph, indices, std::array{read.node}, read.index(graph, indices, at))) {
    if (!is_streamed(graph[input], graph[read.node].size())) continue;
    const std::optional<Digit> digit = contiguous_digit(indices, index, at);
    if (!digit || (common && common != digit)) return std::nullopt;
    common = digit;
  }
  return common;
}

void add_turned(const Read& read, const Digit& digit, std::int64_t extent, Tiling& tiling) {
  if (std::min(digit.divisor, digit.extent) < min_side || extent % (digit.divisor * digit.extent) != 0) return;
  if (!tiling.turned.empty() && digit != Digit{tiling.width, tiling.height}) return;
  tiling.turned.push_back(read);
  tiling.width = digit.divisor;
  tiling.height = digit.extent;
}

// Walks back from the outputs for as long as a node is read in place, or what is behind it lies in several ways.
void find_turned(const ir::Graph& graph, std::int64_t extent, Tiling& tiling) {
  ir::Indices indices;
  const ir::Index at = indices.variable(extent);
  std::map<std::pair<NodeId, ir::Index>, Read, std::greater<>> reads;
  for (const NodeId output : graph.outputs) reads.try_emplace({output, at}, Read{output});
  for (const auto& [key, read] : reads) {
    const ir::Node& node = graph[read.node];
    if (node.size() != extent) continue;
    const bool is_in_place = key.second == at && (node.op == ir::Op::Input || fusion::keeps_elements(node));
    if (const std::optional<Digit> digit = is_in_place ? std::nullopt : contiguous_behind(graph, read)) {
      add_turned(read, *digit, extent, tiling);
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
  find_turned(graph, extents[0], tiling);
  if (tiling.turned.empty()) return std::nullopt;
  tiling.batches = extents[0] / (tiling.height * tiling.width);

  const Traffic traffic = measure_traffic(problem, extents[0]);
  int bytes = 0;
  for (const Read& read : tiling.turned) bytes += ir::size_of(graph[read.node].dtype);
  const auto side_for = [&](std::int64_t extent) {
    return static_cast<int>(problem.is_exact() ? std::min<std::int64_t>(power_of_two_above(extent), tile_side)
                                               : tile_side);
  };
  tiling.tile_height = side_for(tiling.height);
  tiling.tile_width = side_for(tiling.width);
  const auto area = [&] { return tiling.tile_height * tiling.tile_width; };
  while (tiling.tile_height * tiling.pitch() * bytes > problem.target.workgroup_memory_bytes ||
         area() > threads * traffic.max_elements) {
    (tiling.tile_height >= tiling.tile_width ? tiling.tile_height : tiling.tile_width) /= 2;
  }
  if (area() < threads) return std::nullopt;

  const int lanes = std::min(traffic.lanes, area() / threads);
  if (problem.divides(lanes, tiling.height)) tiling.lanes_down = lanes;
  if (problem.divides(lanes, tiling.width)) tiling.lanes_across = lanes;
  return tiling;
}

/// Some neighbouring elements of the tile: where they are in the output, and in workgroup memory.
struct Cell {
  Position in_output;
  Value in_tile;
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
        evaluator_.bind(turned.node, position(turned, cell), b_.load(tiles[i++], cell.in_tile));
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
      for (const Cell& cell : cells) b_.store(tiles.back(), cell.in_tile, b_.splat(evaluate(cell), tiling_.lanes_down));
    }
    return tiles;
  }

  // This thread's share of the tile, with lanes and neighbouring threads running down it or across it.
  std::vector<Cell> cells(bool down) {
    const int lanes = down ? tiling_.lanes_down : tiling_.lanes_across;
    const int line = (down ? tiling_.tile_height : tiling_.tile_width) / lanes;
    const int lines = down ? tiling_.tile_width : tiling_.tile_height;
    const Value along = b_.mul(b_.remainder(writer_.thread_id(), line), lanes);
    std::vector<Cell> result;
    for (int first_line = 0; first_line < lines; first_line += threads / line) {
      const Value beside = b_.add(b_.quotient(writer_.thread_id(), line), first_line);
      result.push_back(down ? cell(along, beside, lanes, 1) : cell(beside, along, 1, lanes));
    }
    return result;
  }

  Cell cell(Value y, Value x, int lanes_down, int lanes_across) {
    ir::Indices& indices = writer_.indices();
    const Value row = b_.add(top_, y), column = b_.add(left_, x);
    const ir::Index row_index = writer_.aligned_run(b_.quotient(row, lanes_down), lanes_down, tiling_.height);
    const ir::Index column_index = writer_.aligned_run(b_.quotient(column, lanes_across), lanes_across, tiling_.width);
    const ir::Index line = indices.multiply_add(batch_, tiling_.height, row_index);
    const Value is_inside = b_.both(writer_.is_within(row, tiling_.height, tiling_.tile_height, Role::Rows),
                                    writer_.is_within(column, tiling_.width, tiling_.tile_width, Role::Columns));
    const Value lane = b_.ramp(writer_.index_type(), lanes_down * lanes_across);
    return {{indices.multiply_add(line, tiling_.width, column_index), {is_inside}},
            b_.add(b_.add(b_.mul(y, tiling_.pitch()), x), b_.mul(lane, lanes_down > 1 ? tiling_.pitch() : 1))};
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
