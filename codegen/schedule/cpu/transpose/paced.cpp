// A task goes through many small tiles, and turns a little of the next one for each few vectors that it computes. So
// memory sees the same mix of reads and writes all the time, which a pace can keep just below what it delivers.
#include <algorithm>

#include "codegen/schedule/cpu/pace.hpp"
#include "codegen/schedule/cpu/registers.hpp"
#include "codegen/schedule/cpu/sweep.hpp"
#include "codegen/schedule/cpu/transpose/schedules.hpp"

namespace ingot::codegen::cpu {
namespace {

using kir::Value;
using kir::Values;

// Shorter pieces waste the memory's time, and larger tiles are evicted before they are read.
constexpr std::int64_t tile_height = 64, tile_width = 256;
constexpr int lines_in_a_step = 4;
// They take about twice as long as memory does to answer.
constexpr std::int64_t prefetched_elements = 1536;
// A task's first tile has no other to overlap with, so this many are made one.
constexpr std::int64_t merged_tasks = 4;

Direction other(Direction axis) { return axis == Down ? Across : Down; }
std::int64_t tile_extent(Direction axis) { return axis == Down ? tile_height : tile_width; }

/// Of the inputs and outputs that have at least so many elements.
int bytes_per_element(const ir::Graph& graph, std::int64_t size) {
  const auto bytes_of = [&](const ir::Node& node) { return node.size() >= size ? ir::size_of(node.dtype) : 0; };
  int bytes = 0;
  for (const ir::Node& node : graph.nodes) bytes += node.op == ir::Op::Input ? bytes_of(node) : 0;
  for (const ir::NodeId output : graph.outputs) bytes += bytes_of(graph[output]);
  return bytes;
}

class PacedWriter {
 public:
  PacedWriter(KernelWriter& writer, std::span<const ir::NodeId> outputs, const Transposition& shape,
              std::int64_t memory_bytes)
      : writer_(writer), shape_(shape), crossing_(writer, outputs, shape) {
    for (const fusion::Access& access : crossing_.transposed_accesses()) {
      const DType dtype = writer.problem().graph()[access.input].dtype;
      memory_bytes -= 2 * tile_elements_ * ir::size_of(dtype);
      if (memory_bytes >= 0) staged_.push_back({access, b_.add_workgroup_array(dtype, 2 * tile_elements_)});
    }
  }

  std::int64_t write() {
    const Cut cut =
        Cut::into(ir::ceil_div(crossing_.tasks(), merged_tasks), shape_.outer * shape_.middle * down_ * across_);
    b_.when(b_.less(writer_.workgroup_id(), writer_.own_size(cut.pieces())), [&] {
      const Range tiles = TaskNumber(writer_).take(cut);
      const Value first = b_.mul(tiles.begin, steps_), end = b_.mul(tiles.end, steps_);
      for_steps(writer_, first, b_.add(first, steps_), 1, [&](Value step) { fill(step); });
      const std::int64_t bytes = step_elements_ * bytes_per_element(writer_.problem().graph(), shape_.size());
      paced_loop(writer_, tiles, steps_, bytes, [&](Value step) {
        const Value next = b_.add(step, steps_);
        prefetch(step);
        b_.when(b_.less(next, end), [&] { fill(next); });
        compute(step);
      });
    });
    return cut.pieces();
  }

 private:
  /// The few lines of a matrix that a step takes one vector of.
  struct Spot {
    Coordinates plane;
    Value group, vector;
    Value place;  ///< of its first element in the tiles
  };

  /// The tiles of a matrix follow each other downwards, along the lines of the transposed inputs.
  Spot locate(Value step, Direction along) {
    const Value tile = b_.quotient(step, steps_), within = b_.remainder(step, steps_);
    const Value down = writer_.own_size(down_), across = writer_.own_size(across_), strip = b_.quotient(tile, down);
    std::array<Value, std::tuple_size_v<Coordinates>> corner, inside;
    corner[Down] = b_.mul(b_.remainder(tile, down), tile_height);
    corner[Across] = b_.mul(b_.remainder(strip, across), tile_width);
    const std::int64_t vectors = tile_extent(along) / lanes_;
    inside[other(along)] = b_.mul(b_.quotient(within, vectors), group_);
    inside[along] = b_.mul(b_.remainder(within, vectors), lanes_);
    const auto counted_in = [&](int length, Direction axis) {
      return b_.quotient(b_.add(corner[axis], inside[axis]), length);
    };
    const Value half = b_.mul(b_.remainder(tile, 2), tile_elements_);
    return {crossing_.in_plane(b_.quotient(strip, across)), counted_in(group_, other(along)), counted_in(lanes_, along),
            b_.add(half, b_.add(b_.mul(b_.quotient(inside[Across], group_), pitch_), b_.mul(inside[Down], group_)))};
  }

  Coordinates line_of(const Spot& spot, int number, Direction along) {
    Coordinates at = spot.plane;
    at[along] = writer_.run(b_.mul(spot.vector, lanes_), lanes_, extent(along));
    at[other(along)] = writer_.variable(b_.add(b_.mul(spot.group, group_), number), extent(other(along)));
    return at;
  }

  std::int64_t extent(Direction axis) const { return axis == Down ? shape_.height : shape_.width; }

  /// Whether `number` pieces of `length` end before the last vector along an axis does. Absent if tiles are whole.
  Value is_inside(Value number, int length, Direction axis) {
    if (writer_.problem().divides(tile_extent(axis), extent(axis))) return {};
    return b_.less(b_.mul(number, length), writer_.own_size(ir::round_up(extent(axis), lanes_)));
  }

  void prefetch(Value step) {
    const Value ahead = b_.add(step, prefetched_elements / step_elements_);
    const Spot rows = locate(ahead, Across), columns = locate(b_.add(ahead, steps_), Down);
    for (int k = 0; k < group_; ++k) {
      for (const Staged& staged : staged_) crossing_.prefetch(staged.access, line_of(columns, k, Down));
      crossing_.prefetch_in_step(line_of(rows, k, Across));
    }
  }

  void fill(Value step) {
    const Spot spot = locate(step, Down);
    b_.when(b_.both(is_inside(spot.group, group_, Across), is_inside(spot.vector, lanes_, Down)), [&] {
      for (const auto& [access, tile] : staged_) {
        const Values turned =
            transpose(b_, crossing_.load_columns(access, spot.plane, spot.vector, spot.group, group_));
        for (int k = 0; k < group_; ++k)
          b_.store(tile, b_.add(wide(b_, spot.place), std::int64_t{k} * lanes_), turned[k], lanes_);
      }
    });
  }

  /// One of a spot's rows, from the groups of columns that hold it.
  Value read(kir::Memory tile, const Spot& spot, int row) {
    Values elements;
    for (int part = 0; part < lanes_ / group_; ++part) {
      const Value piece =
          b_.load(tile, b_.add(wide(b_, spot.place), part * pitch_ + std::int64_t{row} * group_), group_, group_);
      for (int lane = 0; lane < group_; ++lane) elements.push_back(b_.extract(piece, lane));
    }
    return b_.pack(elements);
  }

  void compute(Value step) {
    const Spot spot = locate(step, Across);
    b_.when(is_inside(spot.vector, lanes_, Across), [&] {
      for (int k = 0; k < group_; ++k) {
        const Value row = b_.add(b_.mul(spot.group, group_), k);
        b_.when(writer_.is_within(row, shape_.height, tile_height, Role::Rows), [&] {
          crossing_.compute(spot.plane, row, spot.vector, staged_,
                            [&](kir::Memory tile) { return read(tile, spot, k); });
        });
      }
    });
  }

  KernelWriter& writer_;
  kir::Builder& b_ = writer_.builder();
  Transposition shape_;
  Crossing crossing_;
  std::int64_t down_ = ir::ceil_div(shape_.height, tile_height), across_ = ir::ceil_div(shape_.width, tile_width);
  int lanes_ = native_lanes(writer_.problem());
  int group_ = std::min(lines_in_a_step, lanes_);
  std::int64_t step_elements_ = std::int64_t{group_} * lanes_;
  std::int64_t steps_ = tile_height * tile_width / step_elements_;  // in a tile
  // A tile holds each group of columns by rows. One more vector spreads the groups over the cache's sets.
  std::int64_t pitch_ = tile_height * group_ + lanes_;
  std::int64_t tile_elements_ = tile_width / group_ * pitch_;
  std::vector<Staged> staged_;
};

}  // namespace

// Smaller matrices would leave most steps empty, and could have more steps than an index counts.
bool suits_paced_tiles(const Problem& problem, const Transposition& shape) {
  return shape.height >= tile_height && shape.width >= tile_width && has_large_outputs(problem) &&
         problem.divides(native_lanes(problem), shape.width);
}

std::int64_t write_paced_tiles(KernelWriter& writer, std::span<const ir::NodeId> outputs, const Transposition& shape,
                               std::int64_t memory_bytes) {
  return PacedWriter(writer, outputs, shape, memory_bytes).write();
}

}  // namespace ingot::codegen::cpu
