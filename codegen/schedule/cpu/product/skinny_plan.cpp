#include "codegen/schedule/cpu/product/skinny_plan.hpp"

#include <algorithm>

#include "codegen/schedule/cpu/product/schedules.hpp"

namespace ingot::codegen::cpu {
namespace {

// Lines that several groups read must not push each other out of their set of the L1 cache.
constexpr int lines_read_once = 16, lines_read_again = 8;
// Each task packs the small factor anew.
constexpr std::int64_t tasks_per_thread = 2;
// Memory is fastest when it is read a page at a time.
constexpr std::int64_t page_bytes = 4096;

// The depth is cut if the outer axis would leave half of the threads idle, or give them only slivers of its lines.
Shares share_out(const Work& work, const Skinny& plan) {
  const Product& product = work.product;
  const Factor& factor = plan.larges[0];
  const std::int64_t granule = work.granule(), threads = work.problem.target.processors;
  const std::int64_t tasks = std::min(work.tasks(), tasks_per_thread * threads);
  const std::int64_t narrowest = factor.is_turned && work.most_parts() > 1 ? work.elements(page_bytes) : granule;
  const std::int64_t wanted = std::min(ir::ceil_div(tasks, product.batches), ir::ceil_div(factor.outer, narrowest));
  const std::int64_t strips = std::max(wanted, ir::ceil_div(factor.outer, plan.most_outer));
  const Cut large{factor.outer, ir::round_up(ir::ceil_div(factor.outer, strips), granule)};
  const Cut small = Cut::into(1, plan.smalls[0].outer);
  const std::int64_t tiles = large.pieces() * product.batches;
  const std::int64_t parts = 2 * tiles > threads ? 1 : std::min(work.most_parts(), ir::ceil_div(tasks, tiles));
  return {.batches = Cut::into(ir::ceil_div(work.tasks(), large.pieces()), product.batches),
          .rows = factor.is_left ? large : small,
          .columns = factor.is_left ? small : large,
          .depth = {product.depth, ir::round_up(ir::ceil_div(product.depth, parts), granule)}};
}

}  // namespace

Skinny plan_skinny(const Work& work, bool left_is_large) {
  Skinny plan{};
  plan.larges = work.product.rights;
  plan.smalls = {&work.product.left, 1};
  if (left_is_large) std::swap(plan.larges, plan.smalls);

  const std::int64_t lines = plan.smalls[0].outer, groups = ir::ceil_div(lines, largest_group);
  const bool is_known = work.problem.is_exact() || lines == 1;
  plan.group = static_cast<int>(is_known ? ir::ceil_div(lines, groups) : largest_group);
  plan.most_lines = is_known || groups == 1 ? groups * plan.group : most_skinny_lines;
  plan.streamed_lines = groups == 1 ? lines_read_once : lines_read_again;

  // The small factors and the sums each get half of the L1 cache.
  const auto length_for = [&](std::int64_t count) {
    const std::int64_t granule = work.granule(), half = work.elements(work.problem.target.level1_cache_bytes / 2);
    return std::max(granule, half / (count * plan.most_lines) / granule * granule);
  };
  plan.block_depth = length_for(std::ssize(plan.smalls));
  plan.most_outer = length_for(work.product.siblings());
  plan.shares = share_out(work, plan);
  return plan;
}

}  // namespace ingot::codegen::cpu
