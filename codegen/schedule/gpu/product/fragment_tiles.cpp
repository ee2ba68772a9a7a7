// Products on a matrix unit. Each subgroup keeps a block of sum fragments, which reach the epilogue through workgroup
// memory, one slab at a time.
#include <algorithm>
#include <array>
#include <bit>

#include "codegen/kir/matrices.hpp"
#include "codegen/schedule/gpu/product/pipeline.hpp"
#include "codegen/schedule/gpu/product/reducing.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Fragment;
using kir::Value;

/// One axis of a tile, in fragments. Subgroups take turns along it, so the same fragment of each lies in one slab.
struct Side {
  int subgroups, each;
};

struct Layout {
  Side rows, columns;  ///< siblings share out the columns
  int depth;           ///< in fragments
  int resident_workgroups;
  bool serves_any_size;  ///< Generic kernels come in only these forms
  int parts = 1;         ///< subgroups that take turns along the depth, and whose sums the epilogue adds
  int slab_columns = 1;  ///< fragments of each subgroup and sibling
};

constexpr std::array layouts{
    Layout{{2, 4}, {4, 4}, 4, 1, false}, Layout{{2, 4}, {2, 4}, 4, 2, true},  Layout{{2, 4}, {2, 2}, 4, 2, false},
    Layout{{2, 2}, {2, 2}, 4, 3, true},  Layout{{4, 2}, {1, 2}, 4, 3, false}, Layout{{2, 1}, {2, 1}, 8, 3, false},
    Layout{{1, 1}, {4, 1}, 8, 2, true},  Layout{{4, 1}, {1, 1}, 8, 2, false},
};

// A small product waits for latencies. So it takes many processors, each of which asks for a long stretch at once.
constexpr std::array deep_layouts{Layout{{1, 1}, {1, 1}, 16, 2, false, 8}, Layout{{1, 1}, {1, 2}, 16, 2, false, 8},
                                  Layout{{1, 1}, {1, 4}, 16, 2, false, 8}};
constexpr int max_deep_sums = 8;  // fragments of a subgroup
// Past this, workgroups had better split the depth.
constexpr std::int64_t max_deep_depth = 4096;

constexpr int slab_padding = 8;
// CUDA keeps this much of a processor's memory for each workgroup.
constexpr int reserved_bytes = 1024;
// A shallower unit is a software driver's, such as lavapipe's. It takes a tenth of a second to compile each
// instruction.
constexpr int min_hardware_depth = 16, max_software_sums = 4, software_depth = 2;
constexpr double halving_side = 96;
// Wide fragments are those of F64, whose sums take twice the registers. Fitted to an H100.
constexpr double wide_slowdown = 16, wide_halving_side = 16;
constexpr int wide_filling_threads = 256, few_wide_sums = 2, max_wide_sums = 8;

ResultTile slab_of(const ir::MatrixUnit& unit, const Product& product, const Layout& layout) {
  const int columns = layout.slab_columns * layout.columns.subgroups * unit.columns;
  return {{}, layout.rows.subgroups * unit.rows, columns, columns * product.siblings() + slab_padding, layout.parts};
}

// F16 holds every 8-bit float. Fragments of bytes cannot be turned as they are loaded.
TileFormat format_of(const Product& product) {
  return {ir::is_fp8(product.factor_type) ? DType::F16 : product.factor_type,
          product.factor_type == DType::I8 ? TileFormat::Order::AlongDepth : TileFormat::Order::AsFactor};
}

DType fragment_type(const Product& product) {
  return kir::fragment_type(format_of(product).dtype, product.allows_tf32);
}

bool is_wide(const Product& product) { return fragment_type(product) == DType::F64; }

int unit_depth(const ir::MatrixUnit& unit, const Product& product) {
  return kir::fragment_depth(unit, fragment_type(product));
}

class FragmentTiles {
 public:
  FragmentTiles(const Problem& problem, const Product& product, const Layout& layout, const Tiling& tiling)
      : product_(product),
        layout_(layout),
        tiling_(tiling),
        unit_(problem.target.matrix),
        unit_depth_(unit_depth(unit_, product)),
        writer_(problem, "fragments", tiling.threads),
        b_(writer_.builder()),
        share_(find_share(writer_, product, tiling)) {
    const Value subgroup = b_.quotient(writer_.thread_id(), problem.target.subgroup_size);
    const int in_a_part = layout.rows.subgroups * layout.columns.subgroups;
    const Value place = layout.parts == 1 ? subgroup : b_.remainder(subgroup, in_a_part);
    part_ = layout.parts == 1 ? writer_.integer(0) : b_.quotient(subgroup, in_a_part);
    first_row_ = b_.mul(b_.quotient(place, layout.columns.subgroups), unit_.rows);
    first_column_ = b_.mul(b_.remainder(place, layout.columns.subgroups), unit_.columns);
  }

  Schedule write() {
    b_.kernel().resident_workgroups = layout_.resident_workgroups;
    const kir::Values zeros(product_.rights.size() * static_cast<std::size_t>(layout_.rows.each * layout_.columns.each),
                            zero_sum());
    // ptxas (12.8 to 13.5) can leave out the wait of a loop's first F64 product for its last one, if both add to one
    // sum. Many sums keep such products apart. With few, the loads between them must outlast the wait.
    const bool may_load_ahead = !is_wide(product_) || std::ssize(zeros) > few_wide_sums;
    const Multiplier multiplier{unit_depth_ * layout_.parts, std::bind_front(&FragmentTiles::load_slice, this),
                                std::bind_front(&FragmentTiles::add_product, this), may_load_ahead};
    finish(sum_over_depth(writer_, product_, format_of(product_), tiling_, share_, zeros, multiplier));
    Schedule schedule = finish_schedule(writer_, product_, tiling_, "fragments");
    if (product_.is_reduced())
      combine_tiles(writer_.problem(), product_, slab_of(unit_, product_, layout_), tiling_.threads, schedule);
    return schedule;
  }

 private:
  int lanes_for(int elements) const { return elements / writer_.problem().target.subgroup_size; }

  Value zero_sum() {
    return b_.zero_fragment(kir::sum_type(fragment_type(product_)), lanes_for(unit_.rows * unit_.columns));
  }

  Value load(const StagedTile& tile, Fragment kind, int number, int depth) {
    const bool is_left = kind == Fragment::Left;
    const int size = is_left ? unit_.rows : unit_.columns;
    const Value outer = b_.add(is_left ? first_row_ : first_column_,
                               number * size * (is_left ? layout_.rows : layout_.columns).subgroups);
    return b_.fragment_load({fragment_type(product_), lanes_for(size * unit_depth_), kind}, tile.array,
                            tile.index(b_, outer, b_.add(b_.mul(part_, unit_depth_), depth)),
                            writer_.integer(tile.pitch), is_left == tile.is_turned);
  }

  // A fragment for each row, and then what multiplies each of them.
  kir::Values load_slice(std::span<const StagedTile> tiles, int depth) {
    kir::Values slice;
    for (int row = 0; row < layout_.rows.each; ++row) slice.push_back(load(tiles.front(), Fragment::Left, row, depth));
    for (int column = 0; column < layout_.columns.each; ++column) {
      for (const StagedTile& tile : tiles.subspan(1)) slice.push_back(load(tile, Fragment::Right, column, depth));
    }
    return slice;
  }

  // The sums are in order of their rows, columns and siblings.
  void add_product(std::span<const Value> slice, kir::Values& sums) {
    for (auto sum = sums.begin(); const Value left : slice.first(layout_.rows.each)) {
      for (const Value right : slice.subspan(layout_.rows.each)) {
        *sum = b_.fragment_multiply(left, right, *sum);
        ++sum;
      }
    }
  }

  // The loop over the slabs spells the epilogue out once.
  void finish(std::span<const Value> sums) {
    ResultTile slab = slab_of(unit_, product_, layout_);
    slab.array = b_.add_workgroup_array(product_.sum_type, slab.size());
    const int across = tiling_.columns / slab.columns, slabs = layout_.rows.each * across;
    const std::size_t each = sums.size() / static_cast<std::size_t>(slabs);
    b_.repeat(writer_.integer(0), writer_.integer(slabs), 1, [&](Value number) {
      for (int i = 0; i < slabs; ++i) {
        b_.when(b_.equal(number, i), [&] { fill(slab, sums.subspan(static_cast<std::size_t>(i) * each, each)); });
      }
      b_.barrier();
      const Corner corner{share_.corner.batch,
                          b_.add(share_.corner.row, b_.mul(b_.quotient(number, across), slab.rows)),
                          b_.add(share_.corner.column, b_.mul(b_.remainder(number, across), slab.columns))};
      const Value is_inside =
          b_.both(writer_.is_within(corner.row, product_.rows, tiling_.rows, Role::Rows),
                  writer_.is_within(corner.column, product_.columns, tiling_.columns, Role::Columns));
      b_.when(is_inside, [&] {
        finish_tile(writer_, product_, slab, corner, writer_.thread_id(), tiling_.threads, share_.split);
      });
      b_.barrier();
    });
  }

  void fill(const ResultTile& slab, std::span<const Value> sums) {
    const Value first = b_.add(b_.mul(b_.add(b_.mul(part_, slab.rows), first_row_), slab.pitch), first_column_);
    for (int i = 0; const Value sum : sums) {
      const int column = i / product_.siblings() * layout_.columns.subgroups * unit_.columns;
      const int sibling = i++ % product_.siblings();
      b_.fragment_store(slab.array, b_.add(first, sibling * slab.columns + column), writer_.integer(slab.pitch), sum);
    }
  }

  const Product& product_;
  const Layout& layout_;
  const Tiling& tiling_;
  const ir::MatrixUnit& unit_;
  int unit_depth_;
  KernelWriter writer_;
  kir::Builder& b_;
  Share share_;
  Value part_, first_row_, first_column_;
};

bool takes(const ir::MatrixUnit& unit, const Product& product) {
  return kir::takes_fragments(unit, fragment_type(product));
}

/// Fits the pipeline beside the narrowest slab, and then widens that into what is left.
bool fit(const Problem& problem, const Product& product, Layout& layout, Tiling& tiling) {
  const ir::Target& target = problem.target;
  const int bytes = std::max(target.workgroup_memory_bytes,
                             target.large_workgroup_memory_bytes / layout.resident_workgroups - reserved_bytes);
  const auto room_beside_slab = [&] {
    return bytes - slab_of(target.matrix, product, layout).size() * ir::size_of(product.sum_type);
  };
  const std::optional<int> taken =
      fit_pipeline(problem, product, format_of(product), unit_depth(target.matrix, product) * layout.parts,
                   room_beside_slab(), tiling);
  if (!taken) return false;
  layout.slab_columns = layout.columns.each;
  while (room_beside_slab() < *taken) layout.slab_columns /= 2;
  return true;
}

Tiling tiling_of(const ir::Target& target, const Product& product, const Layout& layout) {
  const ir::MatrixUnit& unit = target.matrix;
  return {layout.rows.subgroups * layout.rows.each * unit.rows,
          layout.columns.subgroups * layout.columns.each * unit.columns, layout.depth * unit_depth(unit, product),
          layout.rows.subgroups * layout.columns.subgroups * layout.parts * target.subgroup_size};
}

/// What is left of the registers of this many fragments of 32-bit sums.
int share_of_a_sibling(const Product& product, int fragments) {
  const int words = is_wide(product) ? 2 : 1;
  return std::max(1, fragments / words / static_cast<int>(std::bit_ceil(product.rights.size())));
}

// Small tiles wait for memory, and F32 that is widened would fill only half of each line that they ask for.
int whole_lines_deep(const Problem& problem, const Product& product, const Layout& layout) {
  const bool is_shallow =
      problem.is_exact() && product.depth <= layout.depth * unit_depth(problem.target.matrix, product);
  return fragment_type(product) != format_of(product).dtype && !is_shallow ? 2 * layout.depth : layout.depth;
}

Pace pace_of(const ir::MatrixUnit& unit, const Product& product) {
  if (is_wide(product)) return {unit.operations_per_second / wide_slowdown, wide_halving_side, wide_filling_threads};
  return {unit.operations_per_second * unit_depth(unit, product) / unit.depth, halving_side};
}

std::function<Schedule()> candidate(const Problem& problem, const Product& product, const Layout& layout,
                                    const Tiling& tiling) {
  return [&problem, &product, layout, tiling] { return FragmentTiles(problem, product, layout, tiling).write(); };
}

}  // namespace

Candidates fragment_tiles(const Problem& problem, const Product& product) {
  const ir::Target& target = problem.target;
  const ir::MatrixUnit& unit = target.matrix;
  if (!takes(unit, product) || is_slight(product)) return {};
  const Pace pace = pace_of(unit, product);
  std::vector<Estimate> estimates;
  for (Layout layout : layouts) {
    if (!problem.is_exact() && !layout.serves_any_size) continue;
    if (unit.depth < min_hardware_depth) {
      if (layout.rows.each * layout.columns.each > max_software_sums) continue;
      layout.depth = software_depth;
    }
    // With no other workgroup on its processor, nothing would multiply while this one stores its pieces.
    if (layout.resident_workgroups == 1 && !target.has_async_copies) continue;
    layout.columns.each = share_of_a_sibling(product, layout.columns.each);
    const int sums = layout.rows.each * layout.columns.each * product.siblings();
    if (is_wide(product) && sums > max_wide_sums) continue;
    if (sums <= few_wide_sums) layout.depth = whole_lines_deep(problem, product, layout);
    Tiling tiling = tiling_of(target, product, layout);
    if (tiling.threads > target.max_workgroup_size || !fit(problem, product, layout, tiling)) continue;
    const double seconds = choose_splits(problem, product, pace, tiling);
    estimates.push_back({seconds, candidate(problem, product, layout, tiling)});
  }
  return quickest(std::move(estimates));
}

Candidates deep_fragment_tiles(const Problem& problem, const Product& product) {
  const ir::Target& target = problem.target;
  const bool applies = problem.is_exact() && target.has_async_copies && takes(target.matrix, product);
  if (!applies || is_slight(product) || product.depth > max_deep_depth) return {};
  for (Layout layout : deep_layouts) {
    if (layout.columns.each > share_of_a_sibling(product, max_deep_sums)) break;
    layout.depth = whole_lines_deep(problem, product, layout);
    Tiling tiling = tiling_of(target, product, layout);
    if (product.depth < tiling.depth || tiling.tiles(product) > target.processors) continue;
    // Room is left for the next kernel to start early, unless that finds processors of its own.
    if (2 * tiling.tiles(product) <= target.processors) layout.resident_workgroups = 1;
    if (fit(problem, product, layout, tiling)) return {candidate(problem, product, layout, tiling)};
  }
  return {};
}

}  // namespace ingot::codegen::gpu
