#include "codegen/schedule/cpu/prefetch.hpp"

#include <algorithm>

namespace ingot::codegen::cpu {
namespace {

constexpr int cache_line_bytes = 64;
// Smaller inputs are probably in the cache already.
constexpr std::int64_t least_prefetched_bytes = 2 << 20;

}  // namespace

void prefetch_lines(KernelWriter& writer, ir::NodeId input, ir::Index elements) {
  if (writer.indices().lanes(elements) != ir::Lanes::Consecutive) return;
  kir::Builder& b = writer.builder();
  const int line = cache_line_bytes / ir::size_of(writer.problem().graph()[input].dtype);
  for (int lane = 0; lane < writer.lanes(elements); lane += line) {
    b.prefetch(writer.buffer(input), b.add(writer.first_lane(elements), lane));
  }
}

void prefetch(KernelWriter& writer, ir::NodeId input, ir::Index elements) {
  const ir::Node& node = writer.problem().graph()[input];
  // For a Generic kernel, a size class would cost more than needless hints do.
  if (writer.problem().is_exact() && node.bytes() < least_prefetched_bytes) return;
  prefetch_lines(writer, input, elements);
}

std::vector<fusion::Access> foreseeable_accesses(KernelWriter& writer, std::span<const ir::NodeId> roots,
                                                 ir::Index elements) {
  const ir::Graph& graph = writer.problem().graph();
  if (std::ranges::any_of(graph.nodes, ir::checks_indices, &ir::Node::op)) return {};
  return fusion::accesses(graph, writer.indices(), roots, elements);
}

std::vector<ir::NodeId> inputs_in_step(const ir::Graph& graph, std::span<const ir::NodeId> roots) {
  ir::Indices indices;
  const ir::Index element = indices.variable(graph[roots[0]].size());
  std::vector<ir::NodeId> inputs;
  for (const fusion::Access& access : fusion::accesses(graph, indices, roots, element)) {
    if (access.index == element) inputs.push_back(access.input);
  }
  return inputs;
}

void Prefetcher::fetch(ir::Index elements) const {
  for (const ir::NodeId input : inputs_) prefetch(writer_, input, elements);
}

}  // namespace ingot::codegen::cpu
