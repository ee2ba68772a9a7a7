#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "codegen/schedule/evaluator.hpp"
#include "codegen/schedule/gpu/schedules.hpp"
#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Value;

constexpr int threads = 256;
// Loads that each thread has in flight: enough to cover the latency of memory, and few enough for registers.
constexpr int bytes_in_flight = 16;
constexpr int max_items = 4;
// Below this many elements for each processor, spreading them over threads matters more than wide accesses.
constexpr std::int64_t min_vectorized_elements = 1024;
constexpr std::int64_t min_uncached_elements = 1 << 16;

/// The outputs of one size. Each part has workgroups of its own.
struct Part {
  std::int64_t extent;
  int lanes = 1, items = 1;

  std::int64_t vectors() const { return extent / lanes; }
  std::int64_t workgroups() const { return ir::ceil_div(vectors(), std::int64_t{threads} * items); }
};

int wanted_items(const Traffic& traffic, const ir::Target& target) {
  if (traffic.loaded_bytes > 0) return bytes_in_flight / (traffic.loaded_bytes * traffic.lanes);
  // With less to store than one vector for a thread, workgroups would end sooner than they can be started.
  return traffic.stored_bytes * traffic.lanes < target.vector_bytes ? max_items : 1;
}

// A vector that crosses the end of a run of an input is loaded element by element, so two shorter ones are quicker.
// Behind a concat, each of those would take its own branch.
int lanes_within_runs(const Problem& problem, std::int64_t extent, int lanes) {
  const ir::Graph& graph = problem.graph();
  if (!problem.is_exact() || std::ranges::count(graph.nodes, ir::Op::Concat, &ir::Node::op) > 0) return lanes;
  ir::Indices indices;
  const ir::Index at = indices.variable(extent);
  for (const auto& [input, index] : fusion::accesses(graph, indices, fusion::roots_of_size(graph, extent), at)) {
    const std::optional<Digit> run = contiguous_digit(indices, index, at);
    const bool is_cut = run && run->divisor == 1 && run->extent < extent && run->extent % 2 == 0;
    if (is_cut && graph[input].size() >= min_uncached_elements) lanes = lanes_dividing(run->extent, lanes);
  }
  return lanes;
}

Part choose_part(const Problem& problem, std::int64_t extent) {
  if (extent < min_vectorized_elements * problem.target.processors) return {extent};
  const Traffic traffic = measure_traffic(problem, extent);
  const int lanes = lanes_within_runs(problem, extent, traffic.lanes);
  const int wanted = std::max(1, wanted_items(traffic, problem.target)) * (traffic.lanes / lanes);
  return {extent, lanes, std::min({wanted, max_items, traffic.max_elements / lanes})};
}

void write_part(KernelWriter& writer, const Part& part, Value workgroup) {
  kir::Builder& b = writer.builder();
  const Problem& problem = writer.problem();
  const std::vector<ir::NodeId> outputs = fusion::roots_of_size(problem.graph(), part.extent);
  const std::int64_t per_workgroup = std::int64_t{threads} * part.items;
  const std::int64_t whole = part.vectors() * part.lanes;
  const Value first = b.add(b.mul(workgroup, per_workgroup), writer.thread_id());

  Evaluator evaluator(writer);
  std::vector<Position> positions;
  for (std::int64_t item = 0; item < part.items; ++item) {
    const Value vector = b.add(first, item * threads);
    Position& at = positions.emplace_back(writer.aligned_run(vector, part.lanes, whole));
    if (!problem.divides(per_workgroup, part.vectors())) {
      at.mask.any = b.less(vector, writer.size(part.vectors(), Role::Count));
    }
  }
  if (part.items == 1) {
    const Value is_inside = std::exchange(positions[0].mask.any, {});
    b.when(is_inside, [&] { evaluator.store(outputs, positions); });
  } else {
    evaluator.store(outputs, positions);
  }

  if (problem.divides(part.lanes, part.extent)) return;
  b.when(b.less(first, writer.size(part.extent - whole, Role::Count)), [&] {
    const Value element = b.add(first, writer.size(whole, Role::Extent));
    evaluator.store(outputs, std::array{Position{writer.variable(element, part.extent)}});
  });
}

}  // namespace

Schedule pointwise(const Problem& problem) {
  KernelWriter writer(problem, "pointwise", threads);
  kir::Builder& b = writer.builder();
  const std::vector<std::int64_t> extents = fusion::root_sizes(problem.graph());
  Schedule schedule{"pointwise", {}, {}};
  std::int64_t workgroups = 0;
  for (const std::int64_t extent : extents) {
    const Part part = choose_part(problem, extent);
    Value workgroup = writer.workgroup_id();
    Value is_mine;
    if (workgroups > 0) {
      workgroup = b.sub(workgroup, writer.size(workgroups, Role::Rows));
      is_mine = b.less(writer.integer(-1), workgroup);
    }
    if (extent != extents.back()) {
      is_mine = b.both(is_mine, b.less(workgroup, writer.size(part.workgroups(), Role::Rows)));
    }
    b.when(is_mine, [&] { write_part(writer, part, workgroup); });
    workgroups += part.workgroups();
    schedule.description += fmt::format(", {} elements at {} x {} a thread", extent, part.items, part.lanes);
  }
  schedule.launches.push_back(writer.finish(workgroups));
  return schedule;
}

}  // namespace ingot::codegen::gpu
