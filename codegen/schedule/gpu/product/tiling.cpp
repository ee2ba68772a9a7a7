#include "codegen/schedule/gpu/product/tiling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "codegen/schedule/gpu/product/bands.hpp"

namespace ingot::codegen::gpu {
namespace {

using ir::Op;
using kir::Value;

constexpr std::int64_t band_rows = 8;  // of tiles

constexpr std::int64_t max_slight_work = 1 << 20;  // multiply-adds
constexpr std::int64_t min_depth_to_split = 1024, min_elements_to_split = 1 << 18, min_split_depth = 128;
constexpr std::size_t max_candidates = 4;
// A candidate that is likely to be this much slower than the first is not worth the tuner's time.
constexpr double hopeless_ratio = 2;

constexpr double memory_latency_seconds = 6e-7;
// Workgroups of one processor that wait for memory at the same time.
constexpr std::int64_t overlapping_workgroups = 3;
// Starting a tile and storing it take about as long as this much depth.
constexpr double overhead_depth = 64;

double likely_seconds(const ir::Target& target, const Product& product, const Pace& pace, const Tiling& tiling) {
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  const double rows = tiling.rows, columns = tiling.columns * product.siblings(), steps = real(tiling.steps(product));
  const std::int64_t turns = ir::ceil_div(tiling.workgroups(product), target.processors);

  const double slowdown = 1 + pace.halving_side * (1 / rows + 1 / columns) / 2;
  const double operations = 2 * rows * columns * (steps * tiling.depth + overhead_depth);
  const std::int64_t together = ir::ceil_div(pace.filling_threads, tiling.threads);
  const double working =
      real(ir::round_up(turns, together)) * operations * slowdown * target.processors / pace.operations_per_second;
  const double waiting = real(ir::ceil_div(turns, overlapping_workgroups)) * steps * memory_latency_seconds /
                         std::max(1, tiling.stages - 1);
  if (tiling.splits == 1) return std::hypot(working, waiting);
  const double scratch =
      real(product.size()) * real(tiling.splits * product.siblings() * ir::size_of(product.sum_type));
  return std::hypot(working, waiting) + target.launch_seconds + 2 * scratch / target.bytes_per_second;
}

}  // namespace

void Tiling::split(const Product& product, std::int64_t parts) {
  splits = parts;
  splits = ir::ceil_div(product.depth, steps(product) * depth);
}

Share find_share(KernelWriter& writer, const Product& product, const Tiling& tiling) {
  kir::Builder& b = writer.builder();
  const std::int64_t down = ir::ceil_div(product.rows, tiling.rows),
                     across = ir::ceil_div(product.columns, tiling.columns);
  Value rest = writer.workgroup_id();
  const auto take = [&](std::int64_t count) {
    const Value divisor = writer.own_size(count);
    return b.remainder(std::exchange(rest, b.quotient(rest, divisor)), divisor);
  };
  const Value tile = take(down * across), batch = take(product.batches);

  const Value band_tiles = writer.own_size(band_rows * across);
  const auto [row, column] = place_in_bands(writer, tile, writer.own_size(down), band_rows, band_tiles);
  const Corner corner{batch, b.mul(row, tiling.rows), b.mul(column, tiling.columns)};

  const Value steps = writer.own_size(tiling.steps(product));
  if (tiling.splits == 1) return {corner, {}, writer.integer(0), steps};
  const Value first_step = b.mul(rest, steps);
  const Value left = b.sub(writer.own_size(ir::ceil_div(product.depth, tiling.depth)), first_step);
  return {corner, {tiling.splits, rest}, b.mul(first_step, tiling.depth), b.apply(Op::Min, {steps, left})};
}

Schedule finish_schedule(KernelWriter& writer, const Product& product, const Tiling& tiling, std::string_view kind) {
  Schedule schedule;
  schedule.description = fmt::format("{}: {}, {} x {} x {} for {} threads", product.description(), kind, tiling.rows,
                                     tiling.columns, tiling.depth, tiling.threads);
  if (tiling.stages > 1) schedule.description += fmt::format(", {} stages", tiling.stages);
  schedule.launches.push_back(writer.finish(tiling.workgroups(product)));
  if (tiling.splits == 1) return schedule;
  schedule.description += fmt::format(", depth split in {}", tiling.splits);
  combine_partial_sums(writer.problem(), product, tiling.splits, schedule);
  return schedule;
}

bool is_slight(const Product& product) { return product.size() < max_slight_work / product.depth; }

bool may_split(const Product& product) {
  return !product.is_reduced() && product.depth >= min_depth_to_split &&
         product.batches * (product.rows + product.columns) >= ir::ceil_div(min_elements_to_split, product.depth);
}

double choose_splits(const Problem& problem, const Product& product, const Pace& pace, Tiling& tiling) {
  const ir::Target& target = problem.target;
  double best = likely_seconds(target, product, pace, tiling);
  if (!may_split(product)) return best;
  for (std::int64_t turns = 1; turns <= overlapping_workgroups; ++turns) {
    const std::int64_t parts = turns * target.processors / tiling.tiles(product);
    if (parts < 2) continue;
    Tiling trial = tiling;
    trial.split(product, std::min(parts, product.depth / min_split_depth));
    if (const double seconds = likely_seconds(target, product, pace, trial); seconds < best) {
      best = seconds;
      tiling = trial;
    }
  }
  return best;
}

Candidates quickest(std::vector<Estimate> estimates) {
  std::ranges::stable_sort(estimates, {}, &Estimate::seconds);
  Candidates candidates;
  for (Estimate& estimate : estimates) {
    if (candidates.size() == max_candidates || estimate.seconds > hopeless_ratio * estimates.front().seconds) break;
    candidates.push_back(std::move(estimate.schedule));
  }
  return candidates;
}

}  // namespace ingot::codegen::gpu
