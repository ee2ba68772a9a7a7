#include "codegen/schedule/cpu/product/microkernel.hpp"

#include "codegen/schedule/cpu/registers.hpp"

namespace ingot::codegen::cpu {

using kir::Value;
using kir::Values;

Values multiply(KernelWriter& writer, const Strip& strip, const Panel& panel, Value depth) {
  kir::Builder& b = writer.builder();
  const Value strip_start = wide(b, strip.start), panel_start = wide(b, panel.start), end = wide(b, depth);
  const Values zeros(strip.lines, b.splat(b.constant(b.kernel().dtype(panel.array), 0), panel.lanes));
  return b.loop(b.like(end, 0), end, b.like(end, 1), zeros, [&](Value step, Values sums) {
    const Value vector = b.load(panel.array, b.add(panel_start, b.mul(step, panel.lanes)), panel.lanes, panel.lanes);
    const Value first = b.add(strip_start, b.mul(step, strip.depth_pitch));
    for (int line = 0; line < strip.lines; ++line) {
      const Value factor = b.load(strip.array, b.add(first, line * strip.line_pitch));
      sums[line] = multiply_add(b, writer.problem().target, factor, vector, sums[line]);
    }
    return sums;
  });
}

}  // namespace ingot::codegen::cpu
