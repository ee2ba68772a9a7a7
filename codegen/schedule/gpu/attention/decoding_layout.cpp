#include "codegen/schedule/gpu/attention/decoding_layout.hpp"

#include <algorithm>

#include "codegen/schedule/gpu/attention/partials.hpp"
#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu {
namespace {

constexpr int min_threads = 64, max_threads = 256;
constexpr int max_rows = 4, max_team_keys = 4;
// Of a thread: the bytes of its queries and sums, and the loads of a step.
constexpr int max_kept_bytes = 384, max_loads = 8;
// Narrower subgroups would leave each thread too much of a head, so their teams add up through workgroup memory.
constexpr int min_team_limit = 8;
constexpr int overlapping_workgroups = 2;
// A second launch pays when it spares a workgroup this many elements of keys and values.
constexpr std::int64_t min_elements_to_split = 1 << 17;

int lanes_of(const Problem& problem, const Product& product, std::int64_t extent) {
  return lanes_dividing(problem, extent, problem.target.vector_bytes / ir::size_of(product.factor_type));
}

void share_heads(const Problem& problem, const Attention& attention, DecodingLayout& layout) {
  const auto runs_in = [&](const Product& product, std::int64_t extent) {
    return ir::ceil_div(head_room(problem, extent), lanes_of(problem, product, extent));
  };
  std::int64_t runs = runs_in(attention.values, attention.width);
  for (const Product& score : attention.scores) runs = std::max(runs, runs_in(score, score.depth));
  const int subgroup = problem.target.subgroup_size;
  layout.team =
      std::min({static_cast<int>(power_of_two_above(runs)), std::max(subgroup, min_team_limit), min_threads, 64});
  layout.neighbours = std::max(layout.team, std::min(subgroup, min_threads));

  const auto share_of = [&](const Product& product, std::int64_t extent) {
    return HeadShare{lanes_of(problem, product, extent),
                     static_cast<int>(ir::ceil_div(runs_in(product, extent), layout.team))};
  };
  for (const Product& score : attention.scores) layout.depths.push_back(share_of(score, score.depth));
  layout.width = share_of(attention.values, attention.width);
}

// At the most: the parts' records and the workgroup's own, and each thread's part of each score.
int workgroup_bytes(const Problem& problem, const Attention& attention, const DecodingLayout& layout) {
  int bytes = (layout.parts() + 1) * (layout.room() + Partials::state_size) * ir::size_of(attention.sum_type);
  if (layout.team > problem.target.subgroup_size) {
    for (const Product& score : attention.scores)
      bytes += layout.threads * layout.team_keys * ir::size_of(score.sum_type);
  }
  return layout.rows * bytes + 2 * problem.target.vector_bytes;
}

// No choice of a Generic kernel's depends on the keys, which grow from one step of decoding to the next.
DecodingLayout unsplit_layout(const Problem& problem, const Attention& attention, int most_rows) {
  DecodingLayout layout;
  share_heads(problem, attention, layout);
  int kept = layout.width.each(), loads = layout.width.runs;
  for (const HeadShare& depth : layout.depths) {
    kept += depth.each();
    loads += depth.runs;
  }
  layout.rows = std::clamp(max_kept_bytes / (kept * ir::size_of(attention.sum_type)), 1, most_rows);
  if (problem.is_exact() || attention.rows == 1)
    layout.rows = static_cast<int>(ir::ceil_div(attention.rows, ir::ceil_div(attention.rows, layout.rows)));
  layout.team_keys = std::clamp(max_loads / loads, 1, max_team_keys);
  layout.threads = std::min(max_threads, problem.target.max_workgroup_size);

  const auto has_spare_keys = [&] { return problem.is_exact() && layout.step_keys() >= 2 * attention.keys; };
  while (layout.team_keys > 1 && has_spare_keys()) layout.team_keys /= 2;
  const auto fits = [&] {
    return workgroup_bytes(problem, attention, layout) <= problem.target.workgroup_memory_bytes;
  };
  while (layout.threads > min_threads && (has_spare_keys() || !fits())) layout.threads /= 2;
  while (layout.threads > layout.neighbours && !fits()) layout.threads /= 2;
  return layout;
}

DecodingLayout split(DecodingLayout layout, std::int64_t splits, bool is_clustered) {
  layout.splits = splits;
  layout.is_clustered = is_clustered && splits > 1;
  return layout;
}

// In one launch, and in two. A Generic kernel is ready for any number of keys: splits that get none end at once.
std::vector<DecodingLayout> ways_to_split(const Problem& problem, const Attention& attention,
                                          const DecodingLayout& whole) {
  const ir::Target& target = problem.target;
  const std::int64_t row_blocks = attention.batches * ir::ceil_div(attention.rows, whole.rows);
  const std::int64_t places = std::int64_t{overlapping_workgroups} * target.processors / row_blocks;
  const std::int64_t steps = ir::ceil_div(attention.keys, whole.step_keys()), cluster = target.max_cluster_size;
  const std::int64_t most = std::min(ir::round_up(steps, splits_at_once), places / splits_at_once * splits_at_once);
  if (!problem.is_exact()) {
    if (places < splits_at_once) return {whole};
    if (cluster == 1) return {split(whole, most, false), whole};
    return {split(whole, cluster, true), split(whole, most, false)};
  }

  const DecodingLayout near =
      split(whole, std::min(cluster, power_of_two_above(std::min(steps, places / 2 + 1))), true);
  if (std::min(most, steps) <= near.splits) return {near};
  const std::int64_t elements = attention.keys * (attention.width + attention.scores.front().depth);
  if (elements / near.splits - elements / most < min_elements_to_split) return {near, split(whole, most, false)};
  return {split(whole, most, false), near};
}

}  // namespace

int head_room(const Problem& problem, std::int64_t extent) {
  constexpr std::int64_t narrowest_class = 16;
  return static_cast<int>(problem.is_exact() ? extent : power_of_two_above(std::max(extent, narrowest_class)));
}

std::vector<DecodingLayout> decoding_layouts(const Problem& problem, const Attention& attention) {
  const DecodingLayout first = unsplit_layout(problem, attention, max_rows);
  std::vector<DecodingLayout> layouts = ways_to_split(problem, attention, first);
  // Fewer rows make more workgroups, which find each other's keys in the cache.
  if (first.rows > 1)
    layouts.push_back(ways_to_split(problem, attention, unsplit_layout(problem, attention, first.rows / 2)).front());
  return layouts;
}

}  // namespace ingot::codegen::gpu
