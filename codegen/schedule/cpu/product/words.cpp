#include "codegen/schedule/cpu/product/words.hpp"

#include "codegen/schedule/cpu/registers.hpp"

namespace ingot::codegen::cpu {
namespace {

using ir::Op;
using kir::Value;
using kir::Values;

constexpr std::int64_t word_bits = 32, byte_offset = 128, byte_offsets = 0x8080'8080;

// A BF16 is the high half of its F32, whose low half is zero.
Value as_word(kir::Builder& b, const Values& elements) {
  const std::int64_t bits = word_bits / std::ssize(elements);
  const bool is_float = b.type(elements[0]).dtype == DType::F32;
  Value word;
  for (std::int64_t shift = 0; const Value element : elements) {
    Value part = b.bitcast(element, DType::U32);
    const bool is_last = shift + bits == word_bits;
    if (is_float && !is_last) part = b.apply(Op::Shr, {part, b.like(part, bits)});
    if (!is_float && !is_last) part = b.apply(Op::And, {part, b.like(part, (1 << bits) - 1)});
    if (!is_float && shift > 0) part = b.apply(Op::Shl, {part, b.like(part, shift)});
    word = word ? b.apply(Op::Or, {word, part}) : part;
    shift += bits;
  }
  return word;
}

}  // namespace

void fill_words(KernelWriter& writer, const Work& work, const Strip& strip, Value depth) {
  if (work.per_word == 1) return;
  kir::Builder& b = writer.builder();
  const Value words = words_in(b, depth, work.per_word);
  for_steps(writer, writer.integer(0), writer.integer(strip.lines), 1, [&](Value line) {
    const Value start = b.add(wide(b, strip.start), b.mul(wide(b, line), strip.line_pitch));
    for_steps(writer, writer.integer(0), words, work.lanes, [&](Value step) {
      Values elements;
      for (Value at = step; std::ssize(elements) < work.per_word; at = b.add(at, words)) {
        const Value exists = writer.run_mask(at, work.lanes, depth).lanes;
        elements.push_back(b.load(strip.array, b.add(start, wide(b, at)), work.lanes, 1, exists));
      }
      Value word = as_word(b, elements);
      if (work.per_word == bytes_in_a_word) word = b.apply(Op::Xor, {word, b.like(word, byte_offsets)});
      b.store(strip.array, b.add(start, wide(b, step)), b.bitcast(word, work.dtype), 1,
              writer.run_mask(step, work.lanes, words).lanes);
    });
  });
}

void fill_words(KernelWriter& writer, const Work& work, const Panel& panel, Value depth) {
  if (work.per_word == 1) return;
  kir::Builder& b = writer.builder();
  const Value words = words_in(b, depth, work.per_word);
  const auto place = [&](Value step) { return b.add(wide(b, panel.start), b.mul(wide(b, step), panel.lanes)); };
  const Values zeros(work.per_word == bytes_in_a_word ? 1 : 0, work.zeros(b, panel.lanes));
  const Values totals = b.loop(writer.integer(0), words, writer.integer(1), zeros, [&](Value step, Values sums) {
    Values elements;
    for (Value at = step; std::ssize(elements) < work.per_word; at = b.add(at, words)) {
      elements.push_back(
          b.load(panel.array, place(at), panel.lanes, panel.lanes, elements.empty() ? Value{} : b.less(at, depth)));
      for (Value& sum : sums) sum = b.add(sum, elements.back());
    }
    b.store(panel.array, place(step), b.bitcast(as_word(b, elements), work.dtype), panel.lanes);
    return sums;
  });
  for (const Value total : totals) b.store(panel.array, place(words), b.mul(total, -byte_offset), panel.lanes);
}

}  // namespace ingot::codegen::cpu
