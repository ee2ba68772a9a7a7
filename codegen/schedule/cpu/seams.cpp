#include "codegen/schedule/cpu/seams.hpp"

#include <numeric>
#include <optional>

#include "ir/walk_back.hpp"

namespace ingot::codegen::cpu {
namespace {

// Each segment has its own copy of the code.
constexpr int most_segments = 8, most_copied_cost = 400;

/// A value of `along` at which the side changes, if the first and the last differ.
std::optional<std::int64_t> find_change(ir::Indices& indices, const ir::Below& first, ir::Index along) {
  const auto side_at = [&](std::int64_t place) {
    return ir::known_part(indices, {indices.substitute(first.index, along, indices.constant(place)), first.bound});
  };
  std::int64_t before = 0, after = indices.highest(along);
  const std::optional<int> side = side_at(before);
  if (!side || side_at(after) != 1 - *side) return std::nullopt;
  while (after - before > 1) {
    const std::int64_t middle = std::midpoint(before, after);
    (side_at(middle) == side ? before : after) = middle;
  }
  return after;
}

/// Some seam within a segment, counted from its start.
std::optional<std::int64_t> find_seam(const ir::Graph& graph, std::span<const ir::NodeId> roots, const Runs& runs,
                                      const Segment& segment) {
  ir::Indices indices;
  const ir::Index along = indices.variable(segment.runs.width);
  const ir::Index element =
      indices.multiply_add(indices.variable(runs.count), runs.width, indices.add(along, segment.start));
  std::optional<std::int64_t> seam;
  ir::walk_back(indices, graph, roots, element, [&](ir::NodeId id, ir::Index index) {
    if (seam) return ir::no_operand;
    if (graph[id].op != ir::Op::Concat) return ir::all_operands;
    const ir::Below first = ir::in_first_part(indices, graph, graph[id], index);
    seam = find_change(indices, first, along);
    const std::optional<int> side = ir::known_part(indices, first);
    return side ? ir::Followed().set(*side) : ir::all_operands;
  });
  return seam;
}

}  // namespace

std::vector<Segment> cut_at_seams(const Problem& problem, std::span<const ir::NodeId> roots, const Runs& runs) {
  const ir::Graph& graph = problem.graph();
  if (problem.sizes != Sizes::Exact || std::ranges::count(graph.nodes, ir::Op::Concat, &ir::Node::op) == 0)
    return {{0, runs}};
  const auto segment = [&](std::int64_t start, std::int64_t width) {
    return Segment{start,
                   {.count = runs.count, .width = width, .lanes = std::min(runs.lanes, lanes_for(problem, width))}};
  };
  const int most = std::min(most_segments, most_copied_cost / arithmetic_cost(graph, roots));
  std::vector<Segment> segments{{0, runs}};
  for (auto whole = segments.begin(); whole != segments.end();) {
    const std::optional<std::int64_t> seam = find_seam(graph, roots, runs, *whole);
    if (!seam) {
      ++whole;
      continue;
    }
    if (std::ssize(segments) >= most) return {{0, runs}};
    const Segment front = segment(whole->start, *seam);
    *whole = segment(whole->start + *seam, whole->runs.width - *seam);
    whole = segments.insert(whole, front);
  }
  const auto has_whole_vectors = [&](const Segment& each) { return each.runs.width % runs.lanes == 0; };
  return std::ranges::all_of(segments, has_whole_vectors) ? std::vector<Segment>{{0, runs}} : segments;
}

}  // namespace ingot::codegen::cpu
