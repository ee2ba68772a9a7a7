// Elementwise work. Each size of output has its own loops, and a task does its share of each.
#include <fmt/core.h>

#include <algorithm>

#include "codegen/schedule/cpu/prefetch.hpp"
#include "codegen/schedule/cpu/schedules.hpp"
#include "codegen/schedule/cpu/seams.hpp"
#include "codegen/schedule/cpu/sweep.hpp"
#include "codegen/schedule/cpu/transpose/schedules.hpp"
#include "codegen/schedule/evaluator.hpp"

namespace ingot::codegen::cpu {
namespace {

/// Does these vectors of one segment of a run.
void write_segment(KernelWriter& writer, std::span<const ir::NodeId> outputs, const Runs& runs, const Segment& segment,
                   kir::Value run, const Range& vectors) {
  const std::int64_t width = segment.runs.width;
  const auto element_at = [&](ir::Indices& indices, ir::Index point) {
    if (width == runs.width) return point;
    return indices.multiply_add(indices.divide(point, width), runs.width,
                                indices.add(indices.modulo(point, width), segment.start));
  };
  Sweep sweep(writer, segment.runs, true, width < runs.width);
  const Prefetcher prefetcher(writer, outputs);
  for_each(writer, sweep.widen(vectors), [&](kir::Value vector) {
    sweep.visit(run, vector, element_at, outputs, [&](const Step& step) {
      prefetcher.fetch_beyond(step.at.index);
      Evaluator(writer).store(outputs, {&step.at, 1});
      return kir::Values{};
    });
  });
}

/// Returns how many tasks it takes.
std::int64_t write_runs(KernelWriter& writer, std::span<const ir::NodeId> outputs, const Runs& runs) {
  kir::Builder& b = writer.builder();
  const std::int64_t tasks = tasks_for(writer.problem(), runs.cost * static_cast<double>(runs.count * runs.width));
  const Tiling tiling = Tiling::into(tasks, runs.count, runs.vectors());
  // Runs that are shared out among tasks are long, so their seams matter little.
  const std::vector<Segment> segments =
      tiling.vectors.pieces() == 1 ? cut_at_seams(writer.problem(), outputs, runs) : std::vector<Segment>{{0, runs}};
  b.when(b.less(writer.workgroup_id(), writer.own_size(tiling.tiles())), [&] {
    const Tile tile = TaskNumber(writer).take(tiling);
    for_each(writer, tile.runs, [&](kir::Value run) {
      for (const Segment& segment : segments) {
        const Range vectors = segments.size() == 1 ? tile.vectors : whole(writer, segment.runs.vectors());
        write_segment(writer, outputs, runs, segment, run, vectors);
      }
    });
  });
  return tiling.tiles();
}

int count_variants(const Problem& problem, const Transposition& shape) {
  if (!reads_memory(problem, shape.size())) return 1;
  return tile_variants + (suits_paced_tiles(problem, shape) ? 1 : 0);
}

}  // namespace

Schedule schedule_pointwise(const Problem& problem) {
  KernelWriter writer(problem, "pointwise", 1);
  Schedule result;
  const std::vector<std::int64_t> sizes = fusion::root_sizes(problem.graph());
  // Half is left to the data that passes through the same cache.
  const std::int64_t tile_bytes = problem.target.workgroup_memory_bytes / 2 / std::ssize(sizes);
  std::int64_t tasks = 1;
  for (const std::int64_t size : sizes) {
    const std::vector<ir::NodeId> outputs = fusion::roots_of_size(problem.graph(), size);
    if (const auto shape = find_transposition(problem, outputs)) {
      const bool is_paced = problem.variant == tile_variants && suits_paced_tiles(problem, *shape);
      tasks = std::max(tasks, (is_paced ? write_paced_tiles : write_tiles)(writer, outputs, *shape, tile_bytes));
      result.variants = std::max(result.variants, count_variants(problem, *shape));
      result.description +=
          fmt::format("{}tiles of a transposed {} x {}; ", is_paced ? "paced " : "", shape->height, shape->width);
    } else {
      const Runs runs = choose_runs(problem, outputs, size, same_element);
      tasks = std::max(tasks, write_runs(writer, outputs, runs));
      result.variants = std::max(result.variants, Prefetcher(writer, outputs).variants());
      result.description += fmt::format("{} runs of {} in {} lanes; ", runs.count, runs.width, runs.lanes);
    }
  }
  result.description += fmt::format("{} tasks", tasks);
  result.launches.push_back(writer.finish(tasks));
  return result;
}

}  // namespace ingot::codegen::cpu
