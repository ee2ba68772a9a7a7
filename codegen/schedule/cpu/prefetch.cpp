#include "codegen/schedule/cpu/prefetch.hpp"

#include <algorithm>

namespace ingot::codegen::cpu {
namespace {

constexpr int page_bytes = 4096;
// Smaller inputs are probably in the cache already.
constexpr std::int64_t least_prefetched_bytes = 2 << 20;

// For a Generic kernel, a size class would cost more than needless hints do.
bool is_small(const Problem& problem, ir::NodeId input) {
  return problem.is_exact() && problem.graph()[input].bytes() < least_prefetched_bytes;
}

int elements_in(int bytes, const KernelWriter& writer, ir::NodeId input) {
  return bytes / ir::size_of(writer.problem().graph()[input].dtype);
}

void prefetch_run(KernelWriter& writer, ir::NodeId input, kir::Value first, int lanes) {
  kir::Builder& b = writer.builder();
  for (int lane = 0; lane < lanes; lane += elements_in(cache_line_bytes, writer, input)) {
    b.prefetch(writer.buffer(input), b.add(first, lane));
  }
}

}  // namespace

void prefetch_lines(KernelWriter& writer, ir::NodeId input, ir::Index elements) {
  if (writer.indices().lanes(elements) != ir::Lanes::Consecutive) return;
  prefetch_run(writer, input, writer.first_lane(elements), writer.lanes(elements));
}

void prefetch(KernelWriter& writer, ir::NodeId input, ir::Index elements) {
  if (!is_small(writer.problem(), input)) prefetch_lines(writer, input, elements);
}

std::vector<fusion::Access> foreseeable_accesses(KernelWriter& writer, std::span<const ir::NodeId> roots,
                                                 ir::Index elements) {
  const ir::Graph& graph = writer.problem().graph();
  if (std::ranges::any_of(graph.nodes, ir::checks_indices, &ir::Node::op)) return {};
  return fusion::accesses(graph, writer.indices(), roots, elements);
}

int Prefetcher::variants() const {
  const Problem& problem = writer_.problem();
  const auto is_large = [&](ir::NodeId input) { return reads_memory(problem, problem.graph()[input].size()); };
  return std::ranges::any_of(inputs_, is_large) ? prefetch_orders : 1;
}

void Prefetcher::fetch(ir::Index elements) const {
  for (const ir::NodeId input : inputs_) prefetch(writer_, input, elements);
}

void Prefetcher::fetch_beyond(ir::Index elements) const {
  if (writer_.indices().lanes(elements) != ir::Lanes::Consecutive) return;
  kir::Builder& b = writer_.builder();
  for (const ir::NodeId input : inputs_) {
    if (is_small(writer_.problem(), input)) continue;
    const int page = elements_in(page_bytes, writer_, input), group = prefetched_together * page;
    if (!fetches_in_turns(writer_.problem())) {
      prefetch_run(writer_, input, b.add(writer_.first_lane(elements), page), writer_.lanes(elements));
      continue;
    }
    const int piece = std::max(writer_.lanes(elements), elements_in(cache_line_bytes, writer_, input));
    const kir::Value ahead = b.add(writer_.first_lane(elements), group + page);
    const kir::Value within = b.remainder(ahead, group), turn = b.quotient(within, piece);
    const kir::Value place =
        b.add(b.mul(b.remainder(turn, prefetched_together), page), b.mul(b.quotient(turn, prefetched_together), piece));
    prefetch_run(writer_, input, b.add(b.sub(ahead, within), place), piece);
  }
}

}  // namespace ingot::codegen::cpu
