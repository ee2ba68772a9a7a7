// Reductions over windows or pairs. A patch is a few vectors of results, whose sums stay in registers.
#include <fmt/core.h>

#include <algorithm>

#include "codegen/schedule/cpu/schedules.hpp"
#include "codegen/schedule/cpu/sweep.hpp"
#include "codegen/schedule/patch.hpp"

namespace ingot::codegen::cpu {
namespace {

// More would compile for longer, and spill where a vector is two registers.
constexpr std::int64_t usual_vectors = 4;
// Planes this narrow are taken downwards, as a depthwise weight's gradient is.
constexpr std::int64_t narrow_width = 7;
constexpr std::int64_t least_elements = 1 << 16;

/// A point of the iteration space stands for one result in each vector.
struct Patch {
  const Planes& planes;
  bool is_downwards;  ///< lanes go down the planes, and the vectors lie side by side
  std::int64_t vectors;

  ir::Index result(ir::Indices& indices, ir::Index point, std::int64_t vector) const {
    if (is_downwards) return indices.multiply_add(point, vectors, indices.constant(vector));
    const ir::Index row = indices.multiply_add(indices.divide(point, planes.width), vectors, indices.constant(vector));
    return indices.multiply_add(row, planes.width, indices.modulo(point, planes.width));
  }
};

// They must divide the height. In just one or two vectors each addition would wait for the last, so more are tried.
std::int64_t count_vectors(const Problem& problem, const Planes& planes) {
  const auto up_to = [&](std::int64_t most) {
    return largest_divisor(planes.height, std::min(most, affordable_results(problem, planes)));
  };
  return up_to(usual_vectors) > 2 ? up_to(usual_vectors) : up_to(problem.target.vector_registers / 4);
}

void write_patch(KernelWriter& writer, const Patch& patch, const Step& step) {
  std::vector<Position> places;
  places.reserve(patch.vectors);
  for (std::int64_t i = 0; i < patch.vectors; ++i)
    places.push_back({patch.result(writer.indices(), step.point, i), step.at.mask});
  Evaluator evaluator(writer);
  const std::vector<kir::Values> elements = compute_patch(writer, evaluator, patch.planes, places);
  for (std::size_t i = 0; const ir::NodeId output : writer.problem().graph().outputs) {
    for (std::size_t place = 0; place < places.size(); ++place)
      writer.store(writer.buffer(output), places[place], elements[i][place]);
    ++i;
  }
}

}  // namespace

std::optional<Schedule> schedule_patches(const Problem& problem, double most_cost) {
  const fusion::Domain& domain = *problem.optimization.domain;
  const std::optional<Planes> planes = reduced_planes(problem);
  if (!planes || domain.size() < least_elements || planes->size < domain.columns()) return std::nullopt;
  const bool is_downwards = planes->width <= narrow_width && planes->width < planes->height;
  const Patch patch{*planes, is_downwards, is_downwards ? planes->width : count_vectors(problem, *planes)};
  const Runs runs =
      choose_runs(problem, fusion::roots_of_size(problem.graph(), domain.size()), planes->size / patch.vectors,
                  [&](ir::Indices& indices, ir::Index point) {
                    return domain.element(indices, patch.result(indices, point, 0), indices.variable(domain.columns()));
                  });
  if (runs.cost > most_cost) return std::nullopt;

  KernelWriter writer(problem, "patches", 1);
  Sweep sweep(writer, runs, false);
  const Tiling tiling =
      Tiling::into(tasks_for(problem, runs.cost * static_cast<double>(domain.size())), runs.count, runs.vectors());
  const Tile tile = TaskNumber(writer).take(tiling);
  for_each(writer, tile.runs, [&](kir::Value run) {
    for_each(writer, tile.vectors, [&](kir::Value vector) {
      sweep.visit(run, vector, same_element, {}, [&](const Step& step) {
        write_patch(writer, patch, step);
        return kir::Values{};
      });
    });
  });
  return Schedule::of(fmt::format("patches of {} vectors, along {} runs of {} in {} lanes; {} tasks", patch.vectors,
                                  runs.count, runs.width, runs.lanes, tiling.tiles()),
                      writer.finish(tiling.tiles()));
}

}  // namespace ingot::codegen::cpu
