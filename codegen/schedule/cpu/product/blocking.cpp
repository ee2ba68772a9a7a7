#include "codegen/schedule/cpu/product/blocking.hpp"

#include <algorithm>
#include <limits>

#include "codegen/schedule/cpu/product/microkernel.hpp"

namespace ingot::codegen::cpu {
namespace {

// A deeper block visits the sums less often, but leaves room for fewer columns.
struct BlockSize {
  std::int64_t depth, eighths_of_cache;
};
constexpr BlockSize usual_block{256, 2}, deep_block{768, 5};
constexpr std::int64_t widest_block_in_depths = 4;
// Of a task whose sums need no room, since its depth is one block.
constexpr std::int64_t most_strips = 256;

// The model that cuts the work, in the time of one vector multiply-add, for each vector that is moved.
constexpr double packing_cost = 16;
constexpr double part_cost = 40;
constexpr double launch_cost = 20000;
// A thread may start late or run slowly, so this share of one task is waited for at the end.
constexpr double usual_straggling = 0.1, much_straggling = 1;

enum Variant : std::uint8_t { Heuristic, NarrowPanel, SmallTiles, DeepBlocks };

// A wider panel takes fewer loads for each multiply-add, but wastes more of the last one.
int panel_registers(const Work& work) {
  constexpr double tolerated_waste = 1.05, waste_worth_more_loads = 1.2;
  const Problem& problem = work.problem;
  const std::int64_t columns = work.product.columns;
  if (!problem.is_exact()) return 2;
  if (columns <= work.lanes) return 1;
  const auto padded = [&](std::int64_t registers) {
    return static_cast<double>(ir::round_up(columns, registers * work.lanes));
  };
  if (padded(2) >= waste_worth_more_loads * padded(1)) return 1;
  const bool may_widen = problem.target.vector_registers > 16 && problem.variant != NarrowPanel;
  return may_widen && padded(widest_registers) <= tolerated_waste * padded(2) ? widest_registers : 2;
}

void choose_registers(const Work& work, Blocking& blocking) {
  constexpr int turned_band_vectors = 3;
  const int registers = panel_registers(work);
  const int most_rows = most_strip_lines(work.problem.target, registers);
  const std::int64_t rows = work.product.rows;
  blocking.strip_rows =
      work.problem.is_exact() ? static_cast<int>(ir::ceil_div(rows, ir::ceil_div(rows, most_rows))) : most_rows;
  blocking.panel_columns = registers * work.lanes;
  blocking.turned_band_rows = ir::round_up(std::int64_t{turned_band_vectors} * work.lanes, blocking.strip_rows);
}

// The right factors get a share of the L2 cache, and room for a panel of each. The sums get what memory is left.
void choose_capacities(const Work& work, Blocking& blocking) {
  const ir::Target& target = work.problem.target;
  const std::int64_t memory = work.elements(task_memory_bytes(work.problem));
  const std::int64_t granule = work.granule();
  const BlockSize block = work.problem.variant == DeepBlocks ? deep_block : usual_block;
  const std::int64_t cache = std::min(work.elements(target.level2_cache_bytes), memory);
  blocking.right_elements = std::min(cache * block.eighths_of_cache / 8, memory / 2) / granule * granule;
  const std::int64_t fitting_depth = blocking.right_elements / fusion::max_siblings / granule;
  blocking.most_depth = std::min(block.depth, fitting_depth) / granule * granule;
  blocking.most_columns = widest_block_in_depths * blocking.most_depth;
  // One more vector spreads the rows over the sets of the L1 cache.
  blocking.left_pitch = blocking.most_depth + granule + work.lanes;
  blocking.left_elements = ir::round_up(blocking.turned_band_rows, work.lanes) * blocking.left_pitch;
  blocking.staging_pitch = blocking.most_columns + granule;
  blocking.sum_elements =
      memory - blocking.left_elements - blocking.right_elements - work.lanes * blocking.staging_pitch;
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
  const double straggling = work.problem.variant == SmallTiles ? much_straggling : usual_straggling;
  const double rounds = real(ir::ceil_div(shares.tasks(), threads)) + (threads > 1 ? straggling : 0);
  const bool wakes_threads = threads == 1 && shares.tasks() > 1;
  return rounds * real(shares.batches.step) * matrix / work.lanes + (is_split || wakes_threads ? launch_cost : 0);
}

// Large tiles pack each element less often, and small ones share the work out evenly.
Blocking best_tiles(const Work& work, Blocking blocking, std::int64_t parts, std::int64_t threads) {
  const Product& product = work.product;
  const std::int64_t granule = work.granule(), panel = blocking.panel_columns, strip = blocking.strip_rows;
  const Cut depth{product.depth,
                  parts == 1 ? product.depth : ir::round_up(ir::ceil_div(product.depth, parts), granule)};
  blocking.block_depth = even_cut(depth.step, blocking.most_depth, granule).step;
  const std::int64_t widest = std::min({blocking.right_elements / blocking.block_depth / product.siblings(),
                                        blocking.sum_elements / strip / product.siblings(), blocking.most_columns,
                                        ir::round_up(product.columns, panel)});
  const std::int64_t tasks = work.tasks();
  const bool keeps_sums = depth.step > blocking.block_depth;
  double least = std::numeric_limits<double>::infinity();
  for (std::int64_t width = panel; width <= widest; width += panel) {
    const std::int64_t fitting = keeps_sums ? blocking.sum_elements / width / product.siblings() : most_strips * strip;
    for (std::int64_t height = strip; height <= std::min(fitting, ir::round_up(product.rows, strip)); height += strip) {
      Shares shares{{product.batches, 1}, {product.rows, height}, {product.columns, width}, depth};
      const std::int64_t tiles = shares.tasks() / product.batches;
      shares.batches = Cut::into(ir::ceil_div(tasks, tiles), product.batches);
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
