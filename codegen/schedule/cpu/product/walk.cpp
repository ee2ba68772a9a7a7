#include "codegen/schedule/cpu/product/walk.hpp"

#include <algorithm>
#include <bit>

namespace ingot::codegen::cpu {
namespace {

using kir::Value;
using kir::Values;

/// The part of one run that a walk covers, counted from the run's beginning.
struct Leg {
  ir::Index run;
  Value begin, end;
  Value offset;  ///< of the run's beginning from the walk's
};

Values fold_leg(KernelWriter& writer, const Walk& walk, const Leg& leg, const Values& initial, const Walk::Body& body) {
  kir::Builder& b = writer.builder();
  const int lanes = walk.runs.lanes;
  const std::int64_t width = walk.runs.width;
  const bool is_whole = (walk.is_whole || writer.problem().divides(lanes, width)) && walk.granule % lanes == 0;
  const auto visit = [&](Value first, Mask mask, const Values& carried) {
    const ir::Index within =
        is_whole ? writer.aligned_run(b.quotient(first, lanes), lanes, width) : writer.run(first, lanes, width);
    return body({writer.indices().multiply_add(leg.run, width, within), mask, b.add(leg.offset, first)}, carried);
  };
  const auto last = [&](Value first, const Values& carried) {
    return visit(first, {{}, writer.run_mask(first, lanes, leg.end).lanes}, carried);
  };
  if (writer.problem().is_exact() && width < lanes) return last(leg.begin, initial);

  const Value tail = is_whole ? leg.end : b.sub(leg.end, b.remainder(b.sub(leg.end, leg.begin), lanes));
  Values state = b.loop(leg.begin, tail, writer.integer(lanes), initial,
                        [&](Value first, const Values& carried) { return visit(first, {}, carried); });
  if (is_whole) return state;
  return b.choose(b.less(tail, leg.end), [&] { return last(tail, state); }, [&] { return state; });
}

}  // namespace

Values Walk::fold(KernelWriter& writer, const Range& range, const Values& initial, const Body& body) const {
  kir::Builder& b = writer.builder();
  const Value zero = writer.integer(0);
  if (runs.count == 1) {
    const Leg all{writer.indices().constant(0), range.begin, range.end, b.sub(zero, range.begin)};
    return fold_leg(writer, *this, all, initial, body);
  }
  const Value width = writer.size(runs.width, Role::Extent);
  const Value end = b.add(b.quotient(b.add(range.end, -1), width), 1);
  return b.loop(b.quotient(range.begin, width), end, writer.integer(1), initial, [&](Value run, const Values& carried) {
    const Value start = b.mul(run, width);
    const Leg leg{writer.variable(run, runs.count), b.apply(ir::Op::Max, {b.sub(range.begin, start), zero}),
                  b.apply(ir::Op::Min, {b.sub(range.end, start), width}), b.sub(start, range.begin)};
    return fold_leg(writer, *this, leg, carried, body);
  });
}

void Walk::visit(KernelWriter& writer, const Range& range, const std::function<void(const Stretch&)>& body) const {
  fold(writer, range, {}, [&](const Stretch& stretch, const Values& nothing) {
    body(stretch);
    return nothing;
  });
}

Walk plain_walk(const Problem& problem, std::int64_t extent, int lanes, std::int64_t granule) {
  if (problem.is_exact() || extent == 1) {
    lanes = static_cast<int>(std::min<std::uint64_t>(lanes, std::bit_ceil<std::uint64_t>(extent)));
  }
  return {{.width = extent, .lanes = lanes}, granule};
}

}  // namespace ingot::codegen::cpu
