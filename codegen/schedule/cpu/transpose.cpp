#include "codegen/schedule/cpu/transpose.hpp"

#include <algorithm>

#include "codegen/schedule/cpu/prefetch.hpp"
#include "codegen/schedule/cpu/registers.hpp"
#include "codegen/schedule/cpu/sweep.hpp"
#include "codegen/schedule/evaluator.hpp"

namespace ingot::codegen::cpu {
namespace {

using ir::Index;
using ir::Lanes;
using kir::Value;
using kir::Values;

struct TileShape {
  std::int64_t height, width;
};

// All stay in the L2 cache. The first is best where the inputs come from a cache too. From memory, longer pieces of the
// transposed input can be quicker.
constexpr std::array tile_shapes{TileShape{64, 1024}, TileShape{256, 512}, TileShape{128, 512}};
constexpr std::int64_t prefetched_blocks = 4, prefetched_rows = 2;
// Below this, gathers waste less than half-empty blocks do.
constexpr std::int64_t least_side = 8;
constexpr std::int64_t least_elements = 4096;
// For each element, in instructions.
constexpr double element_cost = 2;

/// An element's coordinates, in the order of Transposition's members.
using Coordinates = std::array<Index, 4>;
enum Axis : std::uint8_t { Outer, Down, Middle, Across };

class TransposedWriter {
 public:
  TransposedWriter(KernelWriter& writer, std::span<const ir::NodeId> outputs, const Transposition& shape,
                   std::int64_t memory_bytes)
      : writer_(writer),
        outputs_(outputs),
        shape_(shape),
        lanes_(native_lanes(writer.problem())),
        unknowns_{indices_.variable(shape.outer), indices_.variable(shape.height), indices_.variable(shape.middle),
                  indices_.variable(shape.width)} {
    add_tiles(memory_bytes);
  }

  std::int64_t write() {
    const std::int64_t planes = shape_.outer * shape_.middle;
    const double instructions = element_cost * static_cast<double>(planes * shape_.height * shape_.width);
    const Cut across{ir::ceil_div(shape_.width, lanes_), tile_.width / lanes_};
    const Cut down{ir::ceil_div(shape_.height, lanes_), height_ / lanes_};
    const std::int64_t tiles = across.pieces() * down.pieces();
    const Cut plane_cut = Cut::into(ir::ceil_div(tasks_for(writer_.problem(), instructions), tiles), planes);

    const std::int64_t tasks = tiles * plane_cut.pieces();
    b_.when(b_.less(writer_.workgroup_id(), writer_.own_size(tasks)), [&] {
      TaskNumber task(writer_);
      const Tile tile = task.take(Tiling{down, across});
      for_each(writer_, task.take(plane_cut), [&](Value plane) {
        const Index index = writer_.variable(plane, planes);
        const Coordinates at{indices_.divide(index, shape_.middle), {}, indices_.modulo(index, shape_.middle), {}};
        for (const Staged& staged : staged_) fill(staged, at, tile);
        compute(at, tile);
      });
    });
    return tasks;
  }

 private:
  struct Staged {
    fusion::Access access;  ///< in terms of the unknowns
    kir::Memory tile;
  };

  Index element(const Coordinates& at) {
    const Index row = indices_.multiply_add(at[Outer], shape_.height, at[Down]);
    return indices_.multiply_add(indices_.multiply_add(row, shape_.middle, at[Middle]), shape_.width, at[Across]);
  }

  Index substitute(Index index, const Coordinates& at) {
    for (std::size_t axis = 0; axis < at.size(); ++axis) index = indices_.substitute(index, unknowns_[axis], at[axis]);
    return index;
  }

  Lanes lanes_along(Index index, Axis axis, std::int64_t extent) {
    return indices_.lanes(indices_.substitute(index, unknowns_[axis], indices_.variable(extent, Lanes::Consecutive)));
  }

  bool is_transposed(Index index) {
    const Index zero = indices_.constant(0);
    const Index corner = substitute(index, {zero, zero, zero, zero});
    const bool depends_on_data = indices_.lowest(corner) != indices_.highest(corner);
    return !depends_on_data && lanes_along(index, Down, shape_.height) == Lanes::Consecutive &&
           lanes_along(index, Across, shape_.width) == Lanes::Arbitrary;
  }

  // More inputs get flatter tiles, and any that still find no room are gathered.
  void add_tiles(std::int64_t memory_bytes) {
    const ir::Graph& graph = writer_.problem().graph();
    std::vector<fusion::Access> accesses = fusion::accesses(graph, indices_, outputs_, element(unknowns_));
    std::erase_if(accesses, [&](const fusion::Access& access) { return !is_transposed(access.index); });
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

  // Columns past the last repeat it, and are never used.
  Values load_block(const Staged& staged, Coordinates at, Value block_row, Value block_column) {
    const Value first_row = b_.mul(block_row, lanes_);
    at[Down] = writer_.run(first_row, lanes_, shape_.height);
    const bool is_whole = writer_.problem().divides(lanes_, shape_.height);
    const Mask mask = is_whole ? Mask{} : writer_.run_mask(first_row, lanes_, writer_.own_size(shape_.height));
    const Value last_column = writer_.own_size(shape_.width - 1);
    Values columns;
    for (int k = 0; k < lanes_; ++k) {
      Value column = b_.add(b_.mul(block_column, lanes_), k);
      if (!writer_.problem().divides(lanes_, shape_.width)) column = b_.apply(ir::Op::Min, {column, last_column});
      at[Across] = writer_.variable(column, shape_.width);
      const Position from{substitute(staged.access.index, at), mask};
      columns.push_back(writer_.load(writer_.buffer(staged.access.input), from));
    }
    return columns;
  }

  void prefetch_in_turns(const Staged& staged, Coordinates at, const Tile& tile, Value block_row, Value block_column) {
    const std::int64_t blocks = height_ / lanes_;
    const Value ahead = b_.add(b_.sub(block_row, tile.runs.begin), prefetched_blocks);
    at[Down] = writer_.run(b_.mul(b_.add(tile.runs.begin, b_.remainder(ahead, blocks)), lanes_), lanes_, shape_.height);
    const Value first_column = b_.mul(b_.add(block_column, b_.quotient(ahead, blocks)), lanes_);
    for (int k = 0; k < lanes_; ++k) {
      at[Across] = writer_.variable(b_.add(first_column, k), shape_.width);
      prefetch(writer_, staged.access.input, substitute(staged.access.index, at));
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
      prefetch(writer_, staged.access.input, substitute(staged.access.index, at));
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
        const Values rows = transpose(b_, load_block(staged, at, block_row, block_column));
        const Value corner = wide(b_, place(tile, b_.mul(block_row, lanes_), block_column));
        for (int k = 0; k < lanes_; ++k)
          b_.store(staged.tile, b_.add(corner, std::int64_t{k} * lanes_), rows[k], lanes_);
      });
    });
  }

  Coordinates ahead_of(Coordinates at, const Tile& tile, Value row, Value vector) {
    if (!fetches_in_turns(writer_.problem())) {
      at[Down] = writer_.variable(b_.add(row, prefetched_rows), shape_.height);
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

  void compute(Coordinates at, const Tile& tile) {
    const bool is_aligned = writer_.problem().divides(lanes_, shape_.width);
    Sweep sweep(writer_, {.width = shape_.width, .lanes = lanes_}, is_aligned);
    const Prefetcher prefetcher(writer_, outputs_);
    const Range rows = piece_of(writer_, whole(writer_, shape_.height), b_.mul(tile.runs.begin, lanes_),
                                writer_.integer(height_), height_);
    const auto visit = [&](Value row, Value vector) {
      at[Down] = writer_.variable(row, shape_.height);
      const auto element_at = [&](ir::Indices& /*unused*/, Index column) {
        return element({at[Outer], at[Down], at[Middle], column});
      };
      sweep.visit(writer_.integer(0), vector, element_at, outputs_, [&](const Step& step) {
        at[Across] = step.point;
        prefetcher.fetch(element(ahead_of(at, tile, row, vector)));
        Evaluator evaluator(writer_);
        for (const auto& [access, array] : staged_) {
          const Value staged = b_.load(array, place(tile, row, vector), lanes_, lanes_);
          evaluator.bind(access.input, {substitute(access.index, at), step.at.mask}, staged);
        }
        evaluator.store(outputs_, {&step.at, 1});
        return Values{};
      });
    };
    for_each(writer_, rows,
             [&](Value row) { for_each(writer_, tile.vectors, [&](Value vector) { visit(row, vector); }); });
  }

  KernelWriter& writer_;
  kir::Builder& b_ = writer_.builder();
  ir::Indices& indices_ = writer_.indices();
  std::span<const ir::NodeId> outputs_;
  Transposition shape_;
  TileShape tile_ = tile_shapes[writer_.problem().variant % tile_shapes.size()];
  int lanes_;
  // One more vector spreads a row over the cache's sets. Less than a cache line would make the blocks straddle lines.
  int block_vectors_ = lanes_ + (writer_.problem().target.vector_bytes >= cache_line_bytes ? 1 : 0);
  std::int64_t block_elements_ = std::int64_t{lanes_} * block_vectors_;
  std::int64_t row_elements_ = tile_.width / lanes_ * block_vectors_;
  std::int64_t height_ = tile_.height;
  Coordinates unknowns_;
  std::vector<Staged> staged_;
};

}  // namespace

// A transposed access is a sum of digits of the element's number, where the digit with stride 1 is not the lowest.
std::optional<Transposition> find_transposition(const Problem& problem, std::span<const ir::NodeId> outputs) {
  const std::int64_t size = problem.graph()[outputs[0]].size();
  if (size < least_elements) return std::nullopt;
  ir::Indices indices;
  const Index element = indices.variable(size);
  for (const fusion::Access& access : fusion::accesses(problem.graph(), indices, outputs, element)) {
    std::int64_t width = 0;
    std::int64_t height = 0;
    std::int64_t below = 0;
    for (const ir::Term& term : indices.sum(access.index).terms) {
      const ir::Atom& atom = indices.atom(term);
      if (atom.kind != ir::Atom::Kind::Digit || atom.of != element) continue;
      if (atom.divisor == 1) width = atom.extent;
      if (atom.divisor == 1 || term.coefficient != 1) continue;
      height = atom.extent;
      below = atom.divisor;
    }
    if (std::min(width, height) < least_side || below % width != 0 || size % (below * height) != 0) continue;
    return Transposition{size / (below * height), height, below / width, width};
  }
  return std::nullopt;
}

int count_variants(const Problem& problem, const Transposition& shape) {
  const std::int64_t elements = shape.outer * shape.height * shape.middle * shape.width;
  return reads_memory(problem, elements) ? static_cast<int>(tile_shapes.size()) : 1;
}

std::int64_t write_transposed(KernelWriter& writer, std::span<const ir::NodeId> outputs, const Transposition& shape,
                              std::int64_t memory_bytes) {
  return TransposedWriter(writer, outputs, shape, memory_bytes).write();
}

}  // namespace ingot::codegen::cpu
