#include "codegen/schedule/cpu/product/pairs.hpp"

#include "codegen/schedule/cpu/registers.hpp"

namespace ingot::codegen::cpu {
namespace {

using ir::Op;
using kir::Value;

constexpr int half_bits = 16, low_half = 0xffff;

// A BF16 is the high half of its F32, whose low half is zero.
Value paired(kir::Builder& b, Value first, Value second) {
  const DType dtype = b.type(first).dtype;
  const Value low = b.bitcast(first, DType::U32), high = b.bitcast(second, DType::U32), shift = b.like(low, half_bits);
  const Value pair =
      dtype == DType::F32
          ? b.apply(Op::Or, {b.apply(Op::Shr, {low, shift}), high})
          : b.apply(Op::Or, {b.apply(Op::And, {low, b.like(low, low_half)}), b.apply(Op::Shl, {high, shift})});
  return b.bitcast(pair, dtype);
}

}  // namespace

void pair_up(KernelWriter& writer, const Work& work, const Strip& strip, Value depth) {
  if (!work.has_pairs) return;
  kir::Builder& b = writer.builder();
  const Value half = pairs_in(b, depth);
  for_steps(writer, writer.integer(0), writer.integer(strip.lines), 1, [&](Value line) {
    const Value start = b.add(wide(b, strip.start), b.mul(wide(b, line), strip.line_pitch));
    for_steps(writer, writer.integer(0), half, work.lanes, [&](Value step) {
      const auto load = [&](Value at) {
        return b.load(strip.array, b.add(start, wide(b, at)), work.lanes, 1,
                      writer.run_mask(at, work.lanes, depth).lanes);
      };
      const Value first = load(step);
      b.store(strip.array, b.add(start, wide(b, step)), paired(b, first, load(b.add(step, half))));
    });
  });
}

void pair_up(KernelWriter& writer, const Work& work, const Panel& panel, Value depth) {
  if (!work.has_pairs) return;
  kir::Builder& b = writer.builder();
  const Value half = pairs_in(b, depth);
  const auto place = [&](Value step) { return b.add(wide(b, panel.start), b.mul(wide(b, step), panel.lanes)); };
  for_steps(writer, writer.integer(0), half, 1, [&](Value step) {
    const Value other = b.add(step, half);
    const Value second = b.load(panel.array, place(other), panel.lanes, panel.lanes, b.less(other, depth));
    const Value first = b.load(panel.array, place(step), panel.lanes, panel.lanes);
    b.store(panel.array, place(step), paired(b, first, second), panel.lanes);
  });
}

}  // namespace ingot::codegen::cpu
