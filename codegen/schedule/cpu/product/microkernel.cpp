#include "codegen/schedule/cpu/product/microkernel.hpp"

#include "codegen/schedule/cpu/registers.hpp"

namespace ingot::codegen::cpu {
namespace {

using kir::Value;
using kir::Values;

Value vector_at(kir::Builder& b, const Panel& panel, Value step) {
  return b.load(panel.array, b.add(wide(b, panel.start), b.mul(step, panel.lanes)), panel.lanes, panel.lanes);
}

Values first_sums(kir::Builder& b, const Strip& strip, const Panel& panel, Value depth) {
  return Values(strip.lines, panel.per_word == bytes_in_a_word
                                 ? vector_at(b, panel, wide(b, words_in(b, depth, panel.per_word)))
                                 : b.splat(b.constant(b.kernel().dtype(panel.array), 0), panel.lanes));
}

Value add_words(kir::Builder& b, int per_word, Value factor, Value vector, Value sum) {
  const Value left = b.splat(b.bitcast(factor, DType::U32), b.type(sum).lanes);
  return b.emit({.code = kir::Code::WordProducts,
                 .immediate = static_cast<std::uint64_t>(per_word),
                 .operands = {left, b.bitcast(vector, DType::U32), sum}},
                b.type(sum));
}

Values add_steps(KernelWriter& writer, const Strip& strip, const Panel& panel, Value begin, Value end,
                 const Values& initial) {
  kir::Builder& b = writer.builder();
  const Value strip_start = wide(b, strip.start), first_step = wide(b, words_in(b, begin, panel.per_word));
  return b.loop(first_step, wide(b, words_in(b, end, panel.per_word)), b.like(first_step, 1), initial,
                [&](Value step, Values sums) {
                  const Value vector = vector_at(b, panel, step);
                  const Value first = b.add(strip_start, b.mul(step, strip.depth_pitch));
                  for (int line = 0; line < strip.lines; ++line) {
                    const Value factor = b.load(strip.array, b.add(first, line * strip.line_pitch));
                    sums[line] = panel.per_word > 1
                                     ? add_words(b, panel.per_word, factor, vector, sums[line])
                                     : multiply_add(b, writer.problem().target, factor, vector, sums[line]);
                  }
                  return sums;
                });
}

}  // namespace

Values multiply(KernelWriter& writer, const Strip& strip, const Panel& panel, Value depth) {
  return add_steps(writer, strip, panel, writer.integer(0), depth, first_sums(writer.builder(), strip, panel, depth));
}

Values multiply_in_pieces(KernelWriter& writer, const Strip& strip, const Panel& panel, const Range& depth,
                          std::int64_t length, const std::function<void(const Range&)>& before) {
  kir::Builder& b = writer.builder();
  if (writer.problem().is_exact() && depth.most <= length) {
    before(depth);
    return multiply(writer, strip, panel, length_of(writer, depth));
  }
  const Value step = writer.integer(length);
  return b.loop(depth.begin, depth.end, step, first_sums(b, strip, panel, length_of(writer, depth)),
                [&](Value begin, const Values& sums) {
                  const Range piece = piece_of(writer, depth, begin, step, length);
                  before(piece);
                  return add_steps(writer, strip, panel, b.sub(begin, depth.begin), b.sub(piece.end, depth.begin),
                                   sums);
                });
}

}  // namespace ingot::codegen::cpu
