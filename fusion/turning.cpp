#include "fusion/turning.hpp"

#include <algorithm>
#include <cstdlib>

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

// Below these, gathers find most of their lines in the first caches.
constexpr std::int64_t min_elements = 1 << 18, min_side = 16;

/// How many elements of a transposition lie between the ends of a line of its source. Zero if it is none, or slight.
std::int64_t span_of_a_line(const ir::Graph& graph, NodeId id) {
  const ir::Node& node = graph[id];
  if (node.op != Op::Permute || node.size() < min_elements) return 0;
  NodeId source = node.operand_ids[0];
  while (graph[source].op == Op::Reshape || graph[source].op == Op::Slice) source = graph[source].operand_ids[0];
  int axis = 0;
  while (node.permuted_axis(axis) != node.rank() - 1) ++axis;
  const std::int64_t width = ir::stride_of(node.shape, axis);
  return ir::is_view(graph[source].op) || std::min(width, node.shape[axis]) < min_side ? 0 : width * node.shape[axis];
}

}  // namespace

bool is_better_turned_first(const ir::Graph& graph, NodeId id, const Site& site, const Group& reader, Needs& needs) {
  const std::int64_t span = span_of_a_line(graph, id), size = graph[id].size();
  if (span == 0 || site.factor != no_factor || site.extent < size) return false;
  ir::Indices& indices = needs.indices();
  const auto at = [&](std::int64_t element) {
    return indices.substitute(site.index, needs.counter(site.extent), indices.constant(element));
  };
  const ir::Index first = at(0), second = at(1);
  const bool is_turned_back = std::abs(indices.lowest(second) - indices.lowest(first)) > 1;
  if (is_turned_back) return false;
  if (reader.is_anchored) return true;
  const bool is_gathered = indices.lowest(first) != indices.highest(first);
  if (!reader.domain) return site.extent > size || is_gathered;
  // A reduction can follow the source's lines from row to row, unless it also stores elements or has them in one row.
  const auto is_element = [&](NodeId output) { return graph[output].size() == size; };
  return site.extent == size && reader.domain->innermost_reduced() &&
         (span <= reader.domain->innermost_extent(true) || std::ranges::any_of(reader.outputs, is_element));
}

}  // namespace ingot::fusion
