#include "codegen/schedule/gpu/traffic.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace ingot::codegen::gpu {
namespace {

// More lanes of a one-byte type only cost registers.
constexpr int max_lanes = 8;
// Compile time is about proportional to this.
constexpr int max_unrolled_instructions = 4096;
constexpr int max_elements_per_thread = 64;

}  // namespace

int lanes_dividing(std::int64_t extent, int limit) { return static_cast<int>(std::gcd<std::int64_t>(extent, limit)); }

int lanes_dividing(const Problem& problem, std::int64_t extent, int limit) {
  const int lanes = lanes_dividing(extent, limit);
  return problem.is_exact() || lanes == limit ? lanes : 1;
}

Traffic measure_traffic(const Problem& problem, std::int64_t extent) {
  const ir::Graph& graph = problem.graph();
  Traffic traffic;
  int widest = 1;
  for (const ir::NodeId output : graph.outputs) {
    if (graph[output].size() != extent) continue;
    widest = std::max(widest, ir::size_of(graph[output].dtype));
    traffic.stored_bytes += ir::size_of(graph[output].dtype);
  }

  ir::Indices indices;
  const ir::Index at = indices.variable(extent);
  for (const auto& [input, index] : fusion::accesses(graph, indices, fusion::roots_of_size(graph, extent), at)) {
    ++traffic.instructions;
    if (index == at && graph[input].size() == extent) traffic.inputs_in_place.push_back(input);
    if (!is_streamed(graph[input], extent)) continue;
    widest = std::max(widest, ir::size_of(graph[input].dtype));
    traffic.loaded_bytes += ir::size_of(graph[input].dtype);
  }
  for (const ir::Node& node : graph.nodes) traffic.instructions += ir::info(node.op).cost;

  const auto affordable = static_cast<unsigned>(max_unrolled_instructions / traffic.instructions);
  traffic.max_elements = std::clamp(static_cast<int>(std::bit_floor(affordable)), 1, max_elements_per_thread);
  traffic.lanes = std::min({problem.target.vector_bytes / widest, max_lanes, traffic.max_elements});
  return traffic;
}

std::optional<Digit> contiguous_digit(const ir::Indices& indices, ir::Index index, ir::Index counter,
                                      std::int64_t step) {
  for (const ir::Term& term : indices.sum(index).terms) {
    if (std::abs(term.coefficient) != step) continue;
    const ir::Atom& atom = indices.atom(term);
    if (atom.kind == ir::Atom::Kind::Digit && atom.of == counter) return Digit{atom.divisor, atom.extent};
    if (atom.kind == ir::Atom::Kind::Clamp) return contiguous_digit(indices, atom.of, counter, step);
    const std::vector<ir::Term>& whole = indices.sum(counter).terms;
    if (!whole.empty() && term.atom == whole.front().atom) return Digit{1, atom.extent};
  }
  return std::nullopt;
}

}  // namespace ingot::codegen::gpu
