// A task turns one large tile of the transposed inputs, and then computes with it.
#include <algorithm>

#include "codegen/schedule/cpu/prefetch.hpp"
#include "codegen/schedule/cpu/registers.hpp"
#include "codegen/schedule/cpu/tasks.hpp"
#include "codegen/schedule/cpu/transpose/schedules.hpp"

namespace ingot::codegen::cpu {
namespace {

using kir::Value;
using kir::Values;

struct TileShape {
  std::int64_t height, width;
};

// All stay in the L2 cache. The first is best where the inputs come from a cache too. From memory, longer pieces of the
// transposed input can be quicker.
constexpr std::array<TileShape, tile_variants> tile_shapes{{{64, 1024}, {256, 512}, {128, 512}}};
constexpr std::int64_t prefetched_blocks = 4, prefetched_rows = 2;

class TileWriter {
 public:
  TileWriter(KernelWriter& writer, std::span<const ir::NodeId> outputs, const Transposition& shape,
             std::int64_t memory_bytes)
      : writer_(writer), shape_(shape), crossing_(writer, outputs, shape) {
    add_tiles(memory_bytes);
  }

  std::int64_t write() {
    const std::int64_t planes = shape_.outer * shape_.middle;
    const Cut across{ir::ceil_div(shape_.width, lanes_), tile_.width / lanes_};
    const Cut down{ir::ceil_div(shape_.height, lanes_), height_ / lanes_};
    const std::int64_t tiles = across.pieces() * down.pieces();
    const Cut plane_cut = Cut::into(ir::ceil_div(crossing_.tasks(), tiles), planes);

    const std::int64_t tasks = tiles * plane_cut.pieces();
    b_.when(b_.less(writer_.workgroup_id(), writer_.own_size(tasks)), [&] {
      TaskNumber task(writer_);
      const Tile tile = task.take(Tiling{down, across});
      for_each(writer_, task.take(plane_cut), [&](Value plane) {
        const Coordinates at = crossing_.in_plane(plane);
        for (const Staged& staged : staged_) fill(staged, at, tile);
        compute(at, tile);
      });
    });
    return tasks;
  }

 private:
  // More inputs get flatter tiles, and any that still find no room are gathered.
  void add_tiles(std::int64_t memory_bytes) {
    const ir::Graph& graph = writer_.problem().graph();
    const std::vector<fusion::Access> accesses = crossing_.transposed_accesses();
    std::int64_t row_bytes = 0;
    for (const fusion::Access& access : accesses) row_bytes += row_elements_ * ir::size_of(graph[access.input].dtype);
    while (height_ > lanes_ && height_ * row_bytes > memory_bytes) height_ /= 2;
    for (const fusion::Access& access : accesses) {
      const DType dtype = graph[access.input].dtype;
      memory_bytes -= height_ * row_elements_ * ir::size_of(dtype);
      if (memory_bytes >= 0) staged_.push_back({access, b_.add_workgroup_array(dtype, height_ * row_elements_)});
    }
  }

  // A block is kept in one piece, which is quicker to write.
  Value place(const Tile& tile, Value row, Value vector) {
    const Value band = b_.mul(b_.sub(b_.quotient(row, lanes_), tile.runs.begin), lanes_ * row_elements_);
    const Value block = b_.mul(b_.sub(vector, tile.vectors.begin), block_elements_);
    return b_.add(b_.add(band, b_.mul(b_.remainder(row, lanes_), lanes_)), block);
  }

  void prefetch_in_turns(const Staged& staged, Coordinates at, const Tile& tile, Value block_row, Value block_column) {
    const std::int64_t blocks = height_ / lanes_;
    const Value ahead = b_.add(b_.sub(block_row, tile.runs.begin), prefetched_blocks);
    at[Down] = writer_.run(b_.mul(b_.add(tile.runs.begin, b_.remainder(ahead, blocks)), lanes_), lanes_, shape_.height);
    const Value first_column = b_.mul(b_.add(block_column, b_.quotient(ahead, blocks)), lanes_);
    for (int k = 0; k < lanes_; ++k) {
      at[Across] = writer_.variable(b_.add(first_column, k), shape_.width);
      crossing_.prefetch(staged.access, at);
    }
  }

  // Each block asks for its share of the next block's columns, whole.
  void prefetch_in_order(const Staged& staged, Coordinates at, const Tile& tile, Value block_row, Value block_column) {
    const int line = cache_line_bytes / ir::size_of(b_.kernel().dtype(staged.tile));
    const Value first = b_.mul(b_.sub(block_row, tile.runs.begin), std::int64_t{lanes_} * lanes_);
    const Value first_row = b_.mul(tile.runs.begin, lanes_), first_column = b_.mul(b_.add(block_column, 1), lanes_);
    for (int k = 0; k < lanes_ * lanes_; k += std::max(line, lanes_)) {
      const Value ahead = b_.add(first, k);
      at[Down] = writer_.run(b_.add(first_row, b_.remainder(ahead, height_)), lanes_, shape_.height);
      at[Across] = writer_.variable(b_.add(first_column, b_.quotient(ahead, height_)), shape_.width);
      crossing_.prefetch(staged.access, at);
    }
  }

  void fill(const Staged& staged, const Coordinates& at, const Tile& tile) {
    for_each(writer_, tile.vectors, [&](Value block_column) {
      for_each(writer_, tile.runs, [&](Value block_row) {
        if (fetches_in_turns(writer_.problem())) {
          prefetch_in_turns(staged, at, tile, block_row, block_column);
        } else {
          prefetch_in_order(staged, at, tile, block_row, block_column);
        }
        const Values rows = transpose(b_, crossing_.load_columns(staged.access, at, block_row, block_column, lanes_));
        const Value corner = wide(b_, place(tile, b_.mul(block_row, lanes_), block_column));
        for (int k = 0; k < lanes_; ++k)
          b_.store(staged.tile, b_.add(corner, std::int64_t{k} * lanes_), rows[k], lanes_);
      });
    });
  }

  Coordinates ahead_of(Coordinates at, const Tile& tile, Value row, Value vector) {
    if (!fetches_in_turns(writer_.problem())) {
      at[Down] = writer_.variable(b_.add(row, prefetched_rows), shape_.height);
      at[Across] = writer_.run(b_.mul(vector, lanes_), lanes_, shape_.width);
      return at;
    }
    // While a few rows are computed one after the other, the next few are fetched side by side.
    const Value within = b_.remainder(row, prefetched_together);
    const Value turn = b_.add(b_.mul(within, length_of(writer_, tile.vectors)), b_.sub(vector, tile.vectors.begin));
    const Value first_row = b_.add(b_.sub(row, within), prefetched_together);
    at[Down] = writer_.variable(b_.add(first_row, b_.remainder(turn, prefetched_together)), shape_.height);
    at[Across] = writer_.run(b_.mul(b_.add(tile.vectors.begin, b_.quotient(turn, prefetched_together)), lanes_), lanes_,
                             shape_.width);
    return at;
  }

  void compute(const Coordinates& plane, const Tile& tile) {
    const Range rows = piece_of(writer_, whole(writer_, shape_.height), b_.mul(tile.runs.begin, lanes_),
                                writer_.integer(height_), height_);
    const auto visit = [&](Value row, Value vector) {
      crossing_.prefetch_in_step(ahead_of(plane, tile, row, vector));
      crossing_.compute(plane, row, vector, staged_,
                        [&](kir::Memory array) { return b_.load(array, place(tile, row, vector), lanes_, lanes_); });
    };
    for_each(writer_, rows,
             [&](Value row) { for_each(writer_, tile.vectors, [&](Value vector) { visit(row, vector); }); });
  }

  KernelWriter& writer_;
  kir::Builder& b_ = writer_.builder();
  Transposition shape_;
  Crossing crossing_;
  TileShape tile_ = tile_shapes[writer_.problem().variant % tile_shapes.size()];
  int lanes_ = native_lanes(writer_.problem());
  // One more vector spreads a row over the cache's sets. Less than a cache line would make the blocks straddle lines.
  int block_vectors_ = lanes_ + (writer_.problem().target.vector_bytes >= cache_line_bytes ? 1 : 0);
  std::int64_t block_elements_ = std::int64_t{lanes_} * block_vectors_;
  std::int64_t row_elements_ = tile_.width / lanes_ * block_vectors_;
  std::int64_t height_ = tile_.height;
  std::vector<Staged> staged_;
};

}  // namespace

std::int64_t write_tiles(KernelWriter& writer, std::span<const ir::NodeId> outputs, const Transposition& shape,
                         std::int64_t memory_bytes) {
  return TileWriter(writer, outputs, shape, memory_bytes).write();
}

}  // namespace ingot::codegen::cpu
