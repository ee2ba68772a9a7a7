#include "codegen/schedule/cpu/product/packer.hpp"

#include "codegen/schedule/cpu/registers.hpp"

namespace ingot::codegen::cpu {
namespace {

using kir::Value;
using kir::Values;

// Lines past the patch repeat its last. What a masked vector stores past its run, the next run overwrites.
void copy_line(KernelWriter& writer, const Reader& reader, const Patch& patch, Value line, kir::Memory array,
               Value start) {
  kir::Builder& b = writer.builder();
  const Range& lines = reader.lines(patch);
  const Value source = b.apply(ir::Op::Min, {b.add(lines.begin, line), b.add(lines.end, -1)});
  reader.walk().visit(writer, reader.along(patch), [&](const Stretch& stretch) {
    b.store(array, b.add(wide(b, start), wide(b, stretch.offset)), reader.read(patch.batch, source, stretch));
  });
}

}  // namespace

Value Lines::place(kir::Builder& b, Value line, Value offset) const {
  return b.add(b.mul(wide(b, b.add(first, line)), pitch), wide(b, offset));
}

void pack_lines(KernelWriter& writer, const Reader& reader, const Patch& patch, Value count, const Lines& to) {
  const Value zero = writer.integer(0);
  for_steps(writer, zero, count, 1, [&](Value line) {
    copy_line(writer, reader, patch, line, to.array, to.place(writer.builder(), line, zero));
  });
}

void Packer::pack(const Reader& reader, const Patch& patch, Value outer_count, const Packed& to) {
  if (reader.axis() != Axis::Depth || to.axis != Axis::Depth) return pack_squares(reader, patch, outer_count, to);
  const Value zero = writer_.integer(0);
  for_steps(writer_, zero, outer_count, 1,
            [&](Value line) { copy_line(writer_, reader, patch, line, to.array, to.place(line, zero)); });
}

void Packer::pack_line(const Reader& reader, const Patch& patch, Value line, Value padded, kir::Memory array,
                       Value start) {
  copy_line(writer_, reader, patch, line, array, start);
  for_steps(writer_, length_of(writer_, reader.along(patch)), b_.add(padded, work_.lanes - 1), work_.lanes,
            [&](Value offset) { b_.store(array, b_.add(start, offset), work_.zeros(b_, work_.lanes)); });
}

// Staging a few lines first keeps the prologue out of the unrolled code, and its runs out of the squares' way.
void Packer::pack_squares(const Reader& reader, const Patch& patch, Value outer_count, const Packed& to) {
  const Value zero = writer_.integer(0), lanes = writer_.integer(work_.lanes), depth = length_of(writer_, patch.depth);
  const bool is_along_depth = reader.axis() == Axis::Depth;
  const Value padded = is_along_depth ? depth : outer_count;
  for_steps(writer_, zero, is_along_depth ? outer_count : depth, work_.lanes, [&](Value first_line) {
    for_each(writer_, {zero, lanes, work_.lanes}, [&](Value line) {
      pack_line(reader, patch, b_.add(first_line, line), padded, staging(), b_.mul(line, staging_pitch_));
    });
    for_steps(writer_, zero, padded, work_.lanes, [&](Value offset) {
      const Value corner = is_along_depth ? to.place(first_line, offset) : to.place(offset, first_line);
      move_square(offset, reader.axis() != to.axis, to, corner);
    });
  });
}

void Packer::move_square(Value offset, bool transposes, const Packed& to, Value corner) {
  const Value from = wide(b_, offset), start = wide(b_, corner);
  Values square;
  for (int line = 0; line < work_.lanes; ++line) {
    square.push_back(b_.load(staging(), b_.add(from, line * staging_pitch_), work_.lanes));
  }
  if (transposes) square = transpose(b_, square);
  for (int line = 0; line < work_.lanes; ++line) b_.store(to.array, b_.add(start, line * to.pitch), square[line]);
}

kir::Memory Packer::staging() {
  if (!staging_) staging_ = b_.add_workgroup_array(work_.dtype, work_.lanes * staging_pitch_);
  return *staging_;
}

}  // namespace ingot::codegen::cpu
