#include "codegen/schedule/cpu/streams.hpp"

#include "codegen/schedule/cpu/prefetch.hpp"
#include "codegen/schedule/cpu/runs.hpp"

namespace ingot::codegen::cpu {
namespace {

struct Variant {
  std::int64_t count;           ///< of one input. Several inputs get half as many each
  std::int64_t elements_ahead;  ///< that are prefetched
};

constexpr std::array<Variant, Streams::variants> stream_variants{{{8, 0}, {4, 0}, {2, 0}, {12, 256}}};
// Longer work hides the wait for memory, and its copies would take long to compile.
constexpr int most_unrolled_cost = 16;

const Variant& variant_of(const KernelWriter& writer) {
  return stream_variants[writer.problem().variant % Streams::variants];
}

}  // namespace

void Streams::prefetch(KernelWriter& writer, std::span<const ir::NodeId> roots, ir::Index elements) {
  const std::int64_t ahead = variant_of(writer).elements_ahead;
  if (ahead > 0) Prefetcher(writer, roots).fetch(writer.indices().add(elements, ahead));
}

Streams::Streams(KernelWriter& writer, std::span<const ir::NodeId> roots)
    : b_(writer.builder()),
      count_(variant_of(writer).count / (fusion::inputs_in_step(writer.problem().graph(), roots).size() > 1 ? 2 : 1)),
      is_unrolled_(writer.problem().is_exact() &&
                   arithmetic_cost(writer.problem().graph(), roots) <= most_unrolled_cost) {}

// A stream with a load instruction of its own is quicker than one that takes its turn in a loop.
kir::Values Streams::fold(kir::Value first, kir::Value end, kir::Value pitch, kir::Values state,
                          const LoopBody& body) const {
  if (!is_unrolled_) return b_.loop(first, end, pitch, state, body);
  for (std::int64_t stream = 0; stream < count_; ++stream) {
    const kir::Value point = b_.add(first, b_.mul(pitch, stream));
    state = b_.choose(b_.less(point, end), [&] { return body(point, state); }, [&] { return state; });
  }
  return state;
}

}  // namespace ingot::codegen::cpu
