#include "codegen/schedule/cpu/product/reader.hpp"

#include <algorithm>

#include "codegen/schedule/cpu/prefetch.hpp"
#include "codegen/schedule/patch.hpp"

namespace ingot::codegen::cpu {
namespace {

using ir::Index;
using kir::Value;

// A longer prologue takes one register at a time, since more would only take longer to compile.
constexpr int cheap_prologue_cost = 16;
// The way that a factor runs in memory also decides which cache lines are shared, which instructions do not show.
constexpr double crossing_penalty = 2;

Index element_of(ir::Indices& indices, const Work& work, const Factor& factor, Axis axis, Index batch, Index line,
                 Index along) {
  if (axis == Axis::Outer) std::swap(line, along);
  return work.product.factor_index(indices, factor, batch, line, along);
}

std::int64_t extent_of(const Work& work, const Factor& factor, Axis axis) {
  return axis == Axis::Depth ? work.product.depth : factor.outer;
}

Axis other(Axis axis) { return axis == Axis::Depth ? Axis::Outer : Axis::Depth; }

std::optional<PackedFactor> packed_along(const Work& work, const Factor& factor, Axis axis) {
  return axis == Axis::Depth ? as_packed(work.problem.graph(), work.product, {&factor, 1}) : std::nullopt;
}

// Wide vectors share the arithmetic of their indices, but waste lanes at the end of a run.
Walk walk_along(const Work& work, const Factor& factor, Axis axis, std::int64_t granule, int registers) {
  constexpr int least_wide_vectors = 4;
  if (const std::optional<PackedFactor> packed = packed_along(work, factor, axis))
    return {
        {.width = work.product.depth, .lanes = std::min(packed->run, widest_registers * work.lanes)}, granule, true};
  Runs runs = runs_along(work, factor, axis);
  if (arithmetic_cost(work.problem.graph(), std::array{factor.node}) > cheap_prologue_cost) registers = 1;
  runs.lanes = std::min(runs.lanes, work.lanes);
  for (int wide = registers * work.lanes; wide > work.lanes; wide /= 2) {
    const bool suits = work.problem.divides(wide, runs.width) || runs.width >= least_wide_vectors * wide;
    if (suits && granule % wide == 0) runs.lanes = std::max(runs.lanes, wide);
  }
  return {runs, granule};
}

}  // namespace

Runs runs_along(const Work& work, const Factor& factor, Axis axis) {
  const auto element_at = [&](ir::Indices& indices, Index along) {
    const Index batch = indices.variable(work.product.batches);
    const Index line = indices.variable(extent_of(work, factor, other(axis)));
    return element_of(indices, work, factor, axis, batch, line, along);
  };
  return choose_runs(work.problem, std::array{factor.node}, extent_of(work, factor, axis), element_at, false);
}

Axis reading_axis(const Work& work, const Factor& factor) {
  if (packed_along(work, factor, Axis::Depth)) return Axis::Depth;
  const Axis stored = factor.is_turned ? Axis::Outer : Axis::Depth;
  const double crossing = crossing_penalty * runs_along(work, factor, other(stored)).cost;
  return crossing < runs_along(work, factor, stored).cost ? other(stored) : stored;
}

Reader::Reader(KernelWriter& writer, const Work& work, const Factor& factor, Axis axis, std::int64_t granule,
               int registers)
    : writer_(writer),
      work_(work),
      factor_(factor),
      axis_(axis),
      is_packed_(packed_along(work, factor, axis)),
      walk_(walk_along(work, factor, axis, granule, registers)) {}

Index Reader::element(Index batch, Value line, const Stretch& stretch) const {
  const Index line_index = writer_.variable(line, extent_of(work_, factor_, other(axis_)));
  return element_of(writer_.indices(), work_, factor_, axis_, batch, line_index, stretch.along);
}

Value Reader::read(Index batch, Value line, const Stretch& stretch) const {
  const Value value = Evaluator(writer_).evaluate(factor_.node, {element(batch, line, stretch), stretch.mask});
  return writer_.builder().splat(writer_.builder().cast(value, work_.dtype), walk_.runs.lanes);
}

Scaled Reader::read_packed(Index batch, Value line, const Stretch& stretch) const {
  Evaluator evaluator(writer_);
  return unpack_factor(writer_, evaluator, factor_, {element(batch, line, stretch)});
}

void Reader::prefetch(Index batch, Value line, const Stretch& stretch) const {
  // The indices of short pieces of windows take longer than memory, from which few of them come.
  if (walk_.runs.count > 1 && is_short(work_, walk_.runs) && has_windows(work_.problem.graph())) return;
  const Index at = element(batch, line, stretch);
  if (is_packed_) return prefetch_codes(writer_, factor_, at);
  for (const auto& [input, index] : foreseeable_accesses(writer_, std::array{factor_.node}, at)) {
    prefetch_lines(writer_, input, index);
  }
}

}  // namespace ingot::codegen::cpu
