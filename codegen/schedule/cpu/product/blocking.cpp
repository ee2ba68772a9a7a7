#include "codegen/schedule/cpu/product/blocking.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "codegen/schedule/cpu/product/packer.hpp"

namespace ingot::codegen::cpu {
namespace {

// A deeper block visits the sums less often, but leaves room for fewer columns.
constexpr std::int64_t deepest_block = 256;
constexpr std::int64_t widest_block = 1024;
constexpr std::int64_t most_strips = 256;

// The model that cuts the work, in the time of one vector multiply-add, for each vector that is moved.
constexpr double packing_cost = 16;
constexpr double part_cost = 40;
constexpr double launch_cost = 20000;
// A thread may start late or run slowly, so this share of one task is waited for at the end.
constexpr double straggling = 0.1;

void choose_registers(const Work& work, Blocking& blocking) {
  const bool is_exact = work.problem.is_exact();
  const int vectors = is_exact && work.product.columns <= work.lanes ? 1 : 2;
  // Three quarters of the registers hold sums.
  const int most_rows = work.problem.target.vector_registers * 3 / 4 / std::max(2, vectors);
  const std::int64_t rows = work.product.rows;
  blocking.strip_rows = is_exact ? static_cast<int>(ir::ceil_div(rows, ir::ceil_div(rows, most_rows))) : most_rows;
  blocking.panel_columns = vectors * work.lanes;
}

void choose_capacities(const Work& work, Blocking& blocking) {
  const ir::Target& target = work.problem.target;
  const std::int64_t memory =
      work.elements(std::max(target.workgroup_memory_bytes, target.large_workgroup_memory_bytes));
  const std::int64_t granule = Packer::slack(work);
  blocking.right_elements = std::min(work.elements(target.level2_cache_bytes), memory) / 4;
  const std::int64_t panels_depth = blocking.right_elements / fusion::max_siblings / blocking.panel_columns;
  blocking.most_depth = std::max(granule, std::min(deepest_block, panels_depth / 2) / granule * granule);
  blocking.right_elements =
      std::max(blocking.right_elements, blocking.most_depth * fusion::max_siblings * blocking.panel_columns);
  blocking.most_columns = std::min(widest_block, 4 * blocking.most_depth);
  // A fifth is left for the band and for staging.
  blocking.sum_elements = memory * 4 / 5 - blocking.right_elements;
}

/// Pieces of one size, near `most`, in whole units.
Cut even_cut(std::int64_t extent, std::int64_t most, std::int64_t unit) {
  return {extent, ir::round_up(ir::ceil_div(extent, ir::ceil_div(extent, most)), unit)};
}

double time_of(const Work& work, const Shares& shares, std::int64_t threads) {
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  const double rows = real(shares.rows.step), columns = real(shares.columns.step * work.product.siblings());
  const bool is_split = shares.depth.pieces() > 1;
  const double matrix = real(shares.depth.step) * (rows * columns + packing_cost * (rows + columns)) +
                        (is_split ? part_cost * rows * columns : 0);
  const double rounds = real(ir::ceil_div(shares.tasks(), threads)) + (threads > 1 ? straggling : 0);
  const bool wakes_threads = threads == 1 && shares.tasks() > 1;
  return rounds * real(shares.batches.step) * matrix / work.lanes + (is_split || wakes_threads ? launch_cost : 0);
}

// Large tiles pack each element less often, and small ones share the work out evenly.
Blocking best_tiles(const Work& work, Blocking blocking, std::int64_t parts, std::int64_t threads) {
  const Product& product = work.product;
  const std::int64_t granule = Packer::slack(work), panel = blocking.panel_columns, strip = blocking.strip_rows;
  const Cut depth{product.depth,
                  parts == 1 ? product.depth : ir::round_up(ir::ceil_div(product.depth, parts), granule)};
  blocking.block_depth = even_cut(depth.step, blocking.most_depth, granule).step;
  const std::int64_t widest = std::min({blocking.right_elements / blocking.block_depth / product.siblings(),
                                        blocking.sum_elements / strip / product.siblings(), blocking.most_columns,
                                        ir::round_up(product.columns, panel)});
  double least = std::numeric_limits<double>::infinity();
  for (std::int64_t width = panel; width <= widest; width += panel) {
    const bool keeps_sums = depth.step > blocking.block_depth;
    const std::int64_t fitting = keeps_sums ? blocking.sum_elements / width / product.siblings() : most_strips * strip;
    for (std::int64_t height = strip; height <= std::min(fitting, ir::round_up(product.rows, strip)); height += strip) {
      Shares shares{{product.batches, 1}, {product.rows, height}, {product.columns, width}, depth};
      const std::int64_t tiles = shares.tasks() / product.batches;
      shares.batches = Cut::into(ir::ceil_div(work.tasks(), tiles), product.batches);
      const double time = time_of(work, shares, threads);
      if (time >= least) continue;
      least = time;
      blocking.shares = shares;
    }
  }
  return blocking;
}

}  // namespace

Blocking choose_blocking(const Work& work) {
  Blocking blocking{};
  choose_registers(work, blocking);
  choose_capacities(work, blocking);
  const std::int64_t threads = std::min<std::int64_t>(work.tasks(), work.problem.target.processors);
  Blocking best = best_tiles(work, blocking, 1, threads);
  for (std::int64_t parts = 2; parts <= std::min(work.most_parts(), threads); parts *= 2) {
    const Blocking split = best_tiles(work, blocking, parts, threads);
    if (time_of(work, split.shares, threads) < time_of(work, best.shares, threads)) best = split;
  }
  return best;
}

}  // namespace ingot::codegen::cpu
