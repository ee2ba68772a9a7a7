#include "codegen/schedule/cpu/streams.hpp"

#include "codegen/schedule/cpu/prefetch.hpp"
#include "codegen/schedule/cpu/runs.hpp"

namespace ingot::codegen::cpu {
namespace {

// Of one input, for each variant. Several inputs get half as many each.
constexpr std::array<std::int64_t, Streams::variants> stream_counts{8, 4, 2};
// Longer work hides the wait for memory, and its copies would take long to compile.
constexpr int most_unrolled_cost = 16;

}  // namespace

Streams::Streams(KernelWriter& writer, std::span<const ir::NodeId> roots)
    : b_(writer.builder()),
      count_(stream_counts[writer.problem().variant % variants] /
             (inputs_in_step(writer.problem().graph(), roots).size() > 1 ? 2 : 1)),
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
