#include "fusion/turning.hpp"

#include <algorithm>
#include <cstdlib>

#include "ir/access.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

// Below these, gathers find most of their lines in a cache.
constexpr std::int64_t min_cpu_elements = 1 << 18, min_gpu_elements = 1 << 22, min_side = 16;
constexpr std::int64_t min_repeats = 16;

/// How many elements of a transposition lie between the ends of a line of its source. Zero if it is none, or narrow.
std::int64_t span_of_a_line(const ir::Graph& graph, NodeId id) {
  const ir::Node& node = graph[id];
  if (node.op != Op::Permute) return 0;
  NodeId source = node.operand_ids[0];
  while (graph[source].op == Op::Reshape || graph[source].op == Op::Slice) source = graph[source].operand_ids[0];
  int axis = 0;
  while (node.permuted_axis(axis) != node.rank() - 1) ++axis;
  const std::int64_t width = ir::stride_of(node.shape, axis);
  return ir::is_view(graph[source].op) || std::min(width, node.shape[axis]) < min_side ? 0 : width * node.shape[axis];
}

/// Whether the first two elements of a view lie far apart, as those of a matrix's column do.
bool is_far_strided(const ir::Graph& graph, NodeId id, ir::Indices& indices) {
  ir::Index first = indices.constant(0), second = indices.constant(1);
  for (; ir::is_view(graph[id].op); id = graph[id].operand_ids[0]) {
    if (graph[id].op == Op::Unfold || graph[id].op == Op::Broadcast) return false;
    first = ir::operand_index(indices, graph, graph[id], 0, first);
    second = ir::operand_index(indices, graph, graph[id], 0, second);
  }
  return std::abs(indices.lowest(second) - indices.lowest(first)) >= min_side;
}

/// At most.
double count_distinct_values(const ir::Indices& indices, ir::Index index) {
  double count = 1;
  for (const ir::Term& term : indices.sum(index).terms) count *= static_cast<double>(indices.atom(term).extent);
  return count;
}

}  // namespace

bool is_better_turned_first(const ir::Graph& graph, const ir::Target& target, NodeId id, const Site& site,
                            const Group& reader, Needs& needs) {
  const bool is_cpu = target.kind == ir::Target::Kind::Cpu;
  const std::int64_t size = graph[id].size(), min_elements = is_cpu ? min_cpu_elements : min_gpu_elements;
  ir::Indices& indices = needs.indices();
  if (!ir::is_view(graph[id].op) || site.factor != no_factor || size < min_side ||
      site.extent < std::max(size, min_elements) || !is_far_strided(graph, id, indices) ||
      2 * count_distinct_values(indices, site.index) < static_cast<double>(size))
    return false;

  const auto at = [&](std::int64_t element) {
    return indices.substitute(site.index, needs.counter(site.extent), indices.constant(element));
  };
  const ir::Index first = at(0), second = at(1);
  const std::int64_t step = std::abs(indices.lowest(second) - indices.lowest(first)), span = span_of_a_line(graph, id);
  if (is_cpu && step == 1 && site.extent / size >= min_repeats) return true;
  const bool is_turned_back = step > 1, is_gathered = indices.lowest(first) != indices.highest(first);
  if (span == 0 || size < min_elements || is_turned_back) return false;
  if (reader.is_anchored || (is_gathered && !reader.domain)) return true;
  if (!reader.domain) return site.extent > size && (is_cpu || site.extent < min_repeats * size);
  if (!is_cpu) return false;
  // A reduction can follow the source's lines from row to row, unless it also stores elements or has them in one row.
  const auto is_element = [&](NodeId output) { return graph[output].size() == size; };
  return site.extent == size && reader.domain->innermost_reduced() &&
         (span <= reader.domain->innermost_extent(true) || std::ranges::any_of(reader.outputs, is_element));
}

}  // namespace ingot::fusion
