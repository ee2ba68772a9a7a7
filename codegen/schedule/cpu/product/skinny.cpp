// Products that use each element of the large factor only a few times, so that packing it would cost more than it
// saves. Only the small factor is packed.
#include <fmt/core.h>

#include <algorithm>

#include "codegen/schedule/cpu/product/packer.hpp"
#include "codegen/schedule/cpu/product/schedules.hpp"
#include "codegen/schedule/cpu/product/streamer.hpp"

namespace ingot::codegen::cpu {
namespace {

using kir::Value;
using kir::Values;

// Each task packs the small factor anew.
constexpr std::int64_t tasks_per_thread = 2;
// Memory is fastest when it is read a page at a time.
constexpr std::int64_t page_bytes = 4096;

struct Skinny {
  std::span<const Factor> larges, smalls;  ///< one side has the siblings
  Grouping grouping;                       ///< of a small factor's lines
  std::int64_t block_depth, most_outer;    ///< that the workgroup's arrays have room for
};

// Short runs take a single register at a time. That leaves room for more sums, which then share the arithmetic of their
// indices.
int largest_group(const Work& work, std::span<const Factor> larges) {
  const auto has_short_runs = [&](const Factor& large) {
    return reading_axis(work, large) == Axis::Outer && is_short(work, runs_along(work, large, Axis::Outer));
  };
  const bool has_room = work.problem.is_exact() && std::ranges::all_of(larges, has_short_runs);
  return has_room ? work.problem.target.vector_registers / 2 : usual_group;
}

// The small factors and the sums each get half of the L1 cache.
Skinny plan_skinny(const Work& work, bool left_is_large) {
  std::span<const Factor> larges = work.product.rights, smalls{&work.product.left, 1};
  if (left_is_large) std::swap(larges, smalls);
  const Grouping grouping(work.problem, smalls[0].outer, most_skinny_lines, largest_group(work, larges));
  const auto length_for = [&](std::int64_t count) {
    const std::int64_t granule = work.granule(), half = work.elements(work.problem.target.level1_cache_bytes / 2);
    return std::max(granule, half / (count * grouping.most_lines) / granule * granule);
  };
  return {larges, smalls, grouping, length_for(std::ssize(smalls)), length_for(work.product.siblings())};
}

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

class SkinnyWriter {
 public:
  SkinnyWriter(const Work& work, const Skinny& plan)
      : work_(work), plan_(plan), kernel_(work, share_out(work, plan), "skinny") {}

  Schedule write() {
    const Value step = writer_.integer(plan_.block_depth);
    for_each(writer_, kernel_.batches, [&](Value number) {
      const ir::Index batch = writer_.variable(number, product_.batches);
      streamer_.clear(sums_, b_.mul(padded_lines_, product_.siblings()), length_of(writer_, outer_));
      for_pieces(writer_, kernel_.depth, step, plan_.block_depth, [&](const Range& block) {
        pack_smalls({batch, lines_, block});
        for (int sibling = 0; const Factor& large : plan_.larges) {
          const Value count = b_.mul(padded_lines_, std::ssize(plan_.smalls));
          streamer_.multiply(large, {batch, outer_, block}, smalls_, count, of_sibling(sums_, sibling++));
        }
      });
      store_sums(batch);
    });
    return kernel_.finish(fmt::format("the {} factor in place, with {} lines at once",
                                      left_is_large_ ? "left" : "right", plan_.grouping.group));
  }

 private:
  /// The lines of one sibling follow those of the one before.
  Lines of_sibling(const Lines& all, int sibling) { return {all.array, all.pitch, b_.mul(padded_lines_, sibling)}; }

  Lines add_lines(std::int64_t siblings, std::int64_t length) {
    const std::int64_t pitch = length + work_.lanes;
    return {b_.add_workgroup_array(work_.dtype, siblings * plan_.grouping.most_lines * pitch), pitch,
            writer_.integer(0)};
  }

  void pack_smalls(const Patch& patch) {
    for (int sibling = 0; const Factor& small : plan_.smalls) {
      const Reader reader(writer_, work_, small, Axis::Depth, work_.granule(), 1);
      pack_lines(writer_, reader, patch, padded_lines_, of_sibling(smalls_, sibling++));
    }
  }

  void store_sums(ir::Index batch) {
    const Walk walk = plain_walk(work_.problem, plan_.larges[0].outer, work_.lanes, work_.granule());
    for_each(writer_, lines_, [&](Value line) {
      const ir::Index small = writer_.variable(line, plan_.smalls[0].outer);
      walk.visit(writer_, outer_, [&](const Stretch& stretch) {
        Values sums;
        for (int sibling = 0; sibling < product_.siblings(); ++sibling) {
          sums.push_back(
              b_.load(sums_.array, of_sibling(sums_, sibling).place(b_, line, stretch.offset), walk.runs.lanes));
        }
        const ir::Index row = left_is_large_ ? stretch.along : small, column = left_is_large_ ? small : stretch.along;
        kernel_.store({product_.result_index(writer_.indices(), batch, row, column), stretch.mask}, sums);
      });
    });
  }

  const Work& work_;
  const Product& product_ = work_.product;
  const Skinny& plan_;
  ProductWriter kernel_;
  KernelWriter& writer_ = kernel_.writer;
  kir::Builder& b_ = writer_.builder();
  Streamer streamer_{writer_, work_, plan_.grouping};
  bool left_is_large_ = plan_.larges[0].is_left;
  Range outer_ = left_is_large_ ? kernel_.rows : kernel_.columns;  // of the large factor
  Range lines_ = whole(writer_, plan_.smalls[0].outer);
  Value padded_lines_ = streamer_.padded(lines_.end);
  Lines smalls_ = add_lines(std::ssize(plan_.smalls), plan_.block_depth);
  Lines sums_ = add_lines(product_.siblings(), plan_.most_outer);
};

}  // namespace

Schedule schedule_skinny(const Work& work, bool left_is_large) {
  const Skinny plan = plan_skinny(work, left_is_large);
  return SkinnyWriter(work, plan).write();
}

}  // namespace ingot::codegen::cpu
