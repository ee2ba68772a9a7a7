// Stencils, and reductions over windows or pairs. Each thread takes a patch, element by element, and loads what they
// share once.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "codegen/schedule/gpu/schedules.hpp"
#include "codegen/schedule/gpu/traffic.hpp"
#include "codegen/schedule/patch.hpp"

namespace ingot::codegen::gpu {
namespace {

constexpr int threads = 128;
constexpr std::int64_t min_threads_per_processor = 256;
// The places at which a result reads one input: of a stencil, and of pairs of small inputs.
constexpr std::ptrdiff_t min_taps = 4, min_coordinates = 2;

struct Patch {
  std::int64_t height, width;

  std::int64_t size() const { return height * width; }
};

// The tuner tries these, and then no patches.
constexpr std::array wanted_patches{Patch{4, 8}, Patch{2, 8}, Patch{8, 2}};

std::optional<Planes> elementwise_planes(const Problem& problem) {
  const ir::Graph& graph = problem.graph();
  if (!problem.is_exact() || fusion::root_sizes(graph).size() > 1) return std::nullopt;
  ir::NodeId output = graph.outputs.front();
  while (graph[output].op == ir::Op::Reshape) output = graph[output].operand_ids[0];
  ir::Indices indices;
  const std::vector<fusion::Access> accesses =
      fusion::accesses(graph, indices, graph.outputs, indices.variable(graph[output].size()));
  const auto streams = [&](const fusion::Access& access) {
    return is_streamed(graph[access.input], graph[output].size());
  };
  const bool has_pairs = std::ranges::none_of(accesses, streams);
  const auto is_tapped = [&](const fusion::Access& access) {
    const auto places = std::ranges::count(accesses, access.input, &fusion::Access::input);
    return has_pairs ? places >= min_coordinates : streams(access) && places >= min_taps;
  };
  return std::ranges::any_of(accesses, is_tapped) ? std::optional(Planes(graph[output])) : std::nullopt;
}

// Its rows are aligned vectors, or else the planes' whole rows. A narrow patch is taller.
Patch fit(Patch wanted, const Planes& planes, std::int64_t most_results) {
  most_results = std::min(most_results, wanted.size());
  const auto widest = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(std::min(wanted.width, most_results)));
  const bool takes_whole_rows = planes.width <= widest || (planes.width % 2 == 1 && planes.width <= most_results);
  const std::int64_t width = takes_whole_rows ? planes.width : std::gcd(planes.width, widest);
  return {largest_divisor(planes.height, std::min(most_results / width, 2 * wanted.height)), width};
}

std::vector<Position> places_of(ir::Indices& indices, const Planes& planes, Patch patch, ir::Index number) {
  const std::int64_t across = planes.width / patch.width;
  const ir::Index left = indices.multiply_add(indices.modulo(number, across), patch.width, indices.constant(0));
  const ir::Index corner = indices.multiply_add(indices.divide(number, across), patch.height * planes.width, left);
  std::vector<Position> places;
  places.reserve(patch.size());
  for (std::int64_t i = 0; i < patch.size(); ++i)
    places.push_back({indices.add(corner, i / patch.width * planes.width + i % patch.width)});
  return places;
}

// Where results are few and their rows long, a subgroup shares each patch.
int count_sharers(const Problem& problem, const Planes& planes, std::int64_t busy_threads) {
  constexpr std::int64_t min_steps = 4, min_patch = 8;
  const std::optional<fusion::Domain>& domain = problem.optimization.domain;
  const int subgroup = problem.target.subgroup_size;
  const bool has_long_rows = domain && domain->has_contiguous_rows() &&
                             domain->columns() % planes.unrolled_columns == 0 &&
                             domain->columns() >= min_steps * subgroup * planes.unrolled_columns;
  return has_long_rows && planes.size < min_patch * busy_threads ? subgroup : 1;
}

void write_patch(KernelWriter& writer, const Planes& planes, Patch patch, ir::Index number, Sharers sharers) {
  kir::Builder& b = writer.builder();
  const std::vector<Position> places = places_of(writer.indices(), planes, patch, number);
  Evaluator evaluator(writer);
  evaluator.share_loads();
  const std::vector<kir::Values> elements = compute_patch(writer, evaluator, planes, places, sharers);
  const kir::Value stores = sharers.own ? b.equal(sharers.own, 0) : kir::Value{};

  const std::int64_t run = patch.width == planes.width ? patch.size() : patch.width;
  for (std::size_t i = 0; const ir::NodeId output : writer.problem().graph().outputs) {
    const int lanes = static_cast<int>(std::gcd(run, writer.widest_lanes(output)));
    for (std::int64_t place = 0; place < patch.size(); place += lanes) {
      const auto first = elements[i].begin() + place;
      b.store(writer.buffer(output), writer.value(places[place].index), b.pack({first, first + lanes}), lanes, stores);
    }
    ++i;
  }
}

}  // namespace

std::optional<Schedule> patches(const Problem& problem) {
  // Neighbours would each repeat these, unless every window picks an element of its own.
  const bool picks = has_windows(problem.graph());
  const auto needs_vectors = [&](ir::Op op) { return op == ir::Op::RandomBits || (op == ir::Op::Gather && !picks); };
  if (problem.variant >= std::ssize(wanted_patches) ||
      std::ranges::any_of(problem.graph().nodes, needs_vectors, &ir::Node::op))
    return std::nullopt;
  const std::optional<Planes> planes =
      problem.optimization.domain ? reduced_planes(problem) : elementwise_planes(problem);
  const std::int64_t busy_threads = min_threads_per_processor * problem.target.processors;
  if (!planes) return std::nullopt;
  const int sharers = count_sharers(problem, *planes, busy_threads);
  const std::int64_t most_results = planes->size * sharers / busy_threads;
  if (most_results < (sharers > 1 ? 2 : 1)) return std::nullopt;

  const Patch patch = fit(wanted_patches[static_cast<std::size_t>(problem.variant)], *planes,
                          std::min(affordable_results(problem, *planes), most_results));
  const std::int64_t count = planes->size / patch.size();
  KernelWriter writer(problem, "patches", threads);
  kir::Builder& b = writer.builder();
  const int in_a_workgroup = threads / sharers;
  const kir::Value number =
      b.add(b.mul(writer.workgroup_id(), in_a_workgroup), b.quotient(writer.thread_id(), sharers));
  const kir::Value own = sharers > 1 ? b.remainder(writer.thread_id(), sharers) : kir::Value{};
  b.when(writer.is_within(number, count, in_a_workgroup, Role::Count),
         [&] { write_patch(writer, *planes, patch, writer.variable(number, count), {sharers, own}); });

  Schedule schedule =
      Schedule::of(fmt::format("{} patches of {} x {}, each for {} threads", count, patch.height, patch.width, sharers),
                   writer.finish(ir::ceil_div(count, in_a_workgroup)));
  schedule.variants = wanted_patches.size() + 1;
  return schedule;
}

}  // namespace ingot::codegen::gpu
