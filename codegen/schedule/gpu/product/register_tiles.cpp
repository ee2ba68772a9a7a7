// Products of any type on any GPU. Each thread keeps a block of sums in registers, and adds an outer product to it for
// each unit of depth.
#include <algorithm>
#include <array>
#include <bit>

#include "codegen/schedule/gpu/product/arithmetic.hpp"
#include "codegen/schedule/gpu/product/pipeline.hpp"
#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Value;

/// One axis of a tile. A thread's elements come in runs, between which lie those of all the other threads.
struct Side {
  int threads, each;

  int size() const { return threads * each; }
};

struct Layout {
  Side rows, columns;  ///< siblings share out the columns
  int depth;
  int resident_workgroups;
  bool serves_any_size;  ///< Generic kernels come in only these forms
};

constexpr std::array layouts{
    Layout{{16, 8}, {16, 8}, 16, 2, true},  Layout{{16, 8}, {8, 8}, 16, 3, false},
    Layout{{16, 8}, {16, 4}, 16, 2, false}, Layout{{16, 4}, {16, 4}, 32, 2, true},
    Layout{{16, 2}, {8, 4}, 32, 4, true},   Layout{{32, 4}, {8, 4}, 16, 2, false},
    Layout{{4, 4}, {32, 4}, 32, 3, false},  Layout{{32, 4}, {4, 4}, 32, 3, false},
};

constexpr int min_depth = 4;
constexpr int max_run = 4;
// What a thread has in a slight product.
constexpr int max_slight_sums = 16, max_slight_depth = 16;
constexpr int max_wide_sums = 32;  // of 64 bits
// Fitted to an H100. The cost is that of an element from workgroup memory, in multiply-adds.
constexpr double halving_side = 16, cost_of_loading = 2;

class RegisterTiles {
 public:
  RegisterTiles(const Problem& problem, const Product& product, const Layout& layout, const Tiling& tiling)
      : product_(product),
        layout_(layout),
        tiling_(tiling),
        writer_(problem, "tiles", tiling.threads),
        b_(writer_.builder()),
        format_{working_type(product), TileFormat::Order::AlongOuter},
        row_run_(run_of(layout.rows)),
        column_run_(run_of(layout.columns)),
        share_(find_share(writer_, product, tiling)) {
    // Pairs of threads read the same columns, and neighbouring pairs the same rows: the patterns that workgroup memory
    // broadcasts at full speed.
    const Value thread = writer_.thread_id(), pair = b_.quotient(thread, 2);
    first_row_ =
        b_.mul(b_.add(b_.mul(b_.quotient(pair, layout.columns.threads), 2), b_.remainder(thread, 2)), row_run_);
    first_column_ = b_.mul(b_.remainder(pair, layout.columns.threads), column_run_);
  }

  Schedule write() {
    b_.kernel().resident_workgroups = layout_.resident_workgroups;
    const kir::Values zeros(static_cast<std::size_t>(layout_.rows.each * sums_in_row()),
                            b_.splat(b_.constant(format_.dtype, 0), column_run_));
    const Multiplier multiplier{1, std::bind_front(&RegisterTiles::load_slice, this),
                                std::bind_front(&RegisterTiles::add_outer_product, this)};
    finish(sum_over_depth(writer_, product_, format_, tiling_, share_, zeros, multiplier));
    return finish_schedule(writer_, product_, tiling_, "register tiles");
  }

 private:
  // The sums are vectors, in order of their rows, runs of columns and siblings.
  int sums_in_row() const { return layout_.columns.each / column_run_ * product_.siblings(); }

  int run_of(const Side& side) const {
    return std::min({side.each, max_run, writer_.problem().target.vector_bytes / ir::size_of(format_.dtype)});
  }

  // Runs of rows, and then what multiplies each row.
  kir::Values load_slice(std::span<const StagedTile> tiles, int depth) {
    const auto load = [&](const StagedTile& tile, Value first, int offset, int lanes) {
      return b_.load(tile.array, b_.add(tile.index(b_, first, writer_.integer(0)), depth * tile.pitch + offset), lanes,
                     lanes);
    };
    kir::Values slice;
    for (int row = 0; row < layout_.rows.each; row += row_run_) {
      slice.push_back(load(tiles.front(), first_row_, row * layout_.rows.threads, row_run_));
    }
    for (int column = 0; column < layout_.columns.each; column += column_run_) {
      for (const StagedTile& tile : tiles.subspan(1)) {
        slice.push_back(load(tile, first_column_, column * layout_.columns.threads, column_run_));
      }
    }
    return slice;
  }

  void add_outer_product(std::span<const Value> slice, kir::Values& sums) {
    auto sum = sums.begin();
    for (int row = 0; row < layout_.rows.each; ++row) {
      const Value left = b_.extract(slice[row / row_run_], row % row_run_);
      for (const Value right : slice.last(sums_in_row())) {
        *sum = multiply_add(b_, left, right, *sum);
        ++sum;
      }
    }
  }

  // Registers cannot be indexed, so the rows take turns in the first one's place, and the epilogue is spelled out once.
  void finish(const kir::Values& all_sums) {
    b_.loop(writer_.integer(0), writer_.integer(layout_.rows.each), writer_.integer(1), all_sums,
            [&](Value number, kir::Values sums) {
              const Value run = b_.mul(b_.quotient(number, row_run_), row_run_ * layout_.rows.threads);
              const Value row =
                  b_.add(b_.add(share_.corner.row, first_row_), b_.add(run, b_.remainder(number, row_run_)));
              b_.when(writer_.is_within(row, product_.rows, tiling_.rows, Role::Rows), [&] { finish_row(row, sums); });
              std::ranges::rotate(sums, sums.begin() + sums_in_row());
              return sums;
            });
  }

  void finish_row(Value row, std::span<const Value> sums) {
    const int lanes = lanes_dividing(writer_.problem(), product_.columns, column_run_);
    const ir::Index batch = writer_.variable(share_.corner.batch, product_.batches);
    const ir::Index row_index = writer_.variable(row, product_.rows);
    std::vector<Position> positions;
    std::vector<kir::Values> results;
    for (int first = 0; first < layout_.columns.each; first += lanes) {
      const int run = first / column_run_, lane = first % column_run_;
      const Value column =
          b_.add(b_.add(share_.corner.column, first_column_), run * column_run_ * layout_.columns.threads + lane);
      const ir::Index columns = writer_.aligned_run(b_.quotient(column, lanes), lanes, product_.columns);
      positions.push_back({product_.result_index(writer_.indices(), batch, row_index, columns),
                           {writer_.is_within(column, product_.columns, tiling_.columns, Role::Columns)}});
      results.emplace_back();
      for (const Value sum : sums.subspan(run * product_.rights.size(), product_.rights.size())) {
        results.back().push_back(b_.extract(sum, lane, lanes));
      }
    }
    Evaluator evaluator(writer_);
    deliver(writer_, evaluator, product_, share_.split, positions, results);
  }

  const Product& product_;
  const Layout& layout_;
  const Tiling& tiling_;
  KernelWriter writer_;
  kir::Builder& b_;
  TileFormat format_;
  int row_run_, column_run_;
  Share share_;
  Value first_row_, first_column_;
};

}  // namespace

Candidates register_tiles(const Problem& problem, const Product& product) {
  const ir::Target& target = problem.target;
  const TileFormat format{working_type(product), TileFormat::Order::AlongOuter};
  const bool is_wide = ir::size_of(format.dtype) > 4;
  const double peak = target.instructions_per_second * (is_wide ? 1 : 2);
  std::vector<Estimate> estimates;
  for (Layout layout : layouts) {
    if (!problem.is_exact() && !layout.serves_any_size) continue;
    const int sums = layout.rows.each * layout.columns.each;
    if ((is_wide && sums > max_wide_sums) || (is_slight(product) && sums > max_slight_sums)) continue;
    const double busy_share = sums / (sums + cost_of_loading * (layout.rows.each + layout.columns.each));
    if (is_wide) layout.resident_workgroups = 1;
    if (is_slight(product)) layout.depth = std::min(layout.depth, max_slight_depth);
    layout.columns.each /= static_cast<int>(std::bit_ceil(product.rights.size()));
    Tiling tiling{layout.rows.size(), layout.columns.size(), layout.depth,
                  layout.rows.threads * layout.columns.threads};
    if (tiling.threads > target.max_workgroup_size) continue;
    if (!fit_pipeline(problem, product, format, min_depth, target.workgroup_memory_bytes, tiling)) continue;
    const double seconds = choose_splits(problem, product, {peak * busy_share, halving_side}, tiling);
    estimates.push_back({seconds, [&problem, &product, layout, tiling] {
                           return RegisterTiles(problem, product, layout, tiling).write();
                         }});
  }
  return quickest(std::move(estimates));
}

}  // namespace ingot::codegen::gpu
