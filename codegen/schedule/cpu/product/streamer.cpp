#include "codegen/schedule/cpu/product/streamer.hpp"

#include <algorithm>

#include "codegen/schedule/cpu/registers.hpp"

namespace ingot::codegen::cpu {
namespace {

using kir::Value;
using kir::Values;

// Lines that several groups read must not push each other out of their set of the L1 cache.
constexpr int lines_read_once = 16, lines_read_again = 8;
// A prefetch reaches at least this far ahead, however short the lines are.
constexpr std::int64_t prefetched_bytes = 4096, prefetched_codes = 8192;

// For each line of a group. Half of the registers hold sums.
int sum_registers(const Work& work) {
  return std::min(work.problem.target.vector_registers / 2 / usual_group, widest_registers);
}

}  // namespace

Grouping::Grouping(const Problem& problem, std::int64_t lines, std::int64_t bound, int largest) {
  const std::int64_t groups = ir::ceil_div(lines, largest);
  const bool is_known = problem.is_exact() || lines == 1;
  group = static_cast<int>(is_known ? ir::ceil_div(lines, groups) : largest);
  most_lines = is_known || groups == 1 ? groups * group : ir::round_up(bound, group);
}

Streamer::Streamer(KernelWriter& writer, const Work& work, const Grouping& grouping)
    : writer_(writer),
      work_(work),
      group_(grouping.group),
      dotted_lines_(work.product.rows * work.product.columns == 1 ? 1 : sum_registers(work)),
      scaled_lines_(grouping.most_lines == grouping.group ? lines_read_once : lines_read_again) {}

Value Streamer::padded(Value count) const { return b_.mul(b_.quotient(b_.add(count, group_ - 1), group_), group_); }

void Streamer::clear(const Lines& sums, Value count, Value length) const {
  const int lanes = std::max(dotted_lines_, work_.lanes);
  const Value zero = writer_.integer(0);
  for_steps(writer_, zero, count, 1, [&](Value line) {
    for_steps(writer_, zero, length, lanes,
              [&](Value offset) { b_.store(sums.array, sums.place(b_, line, offset), work_.zeros(b_, lanes)); });
  });
}

void Streamer::multiply(const Factor& factor, const Patch& patch, const Lines& packed, Value count,
                        const Lines& sums) const {
  const Axis axis = reading_axis(work_, factor);
  const Reader reader(writer_, work_, factor, axis, work_.granule(),
                      axis == Axis::Depth || group_ > usual_group ? 1 : sum_registers(work_));
  const Value zero = writer_.integer(0);
  const auto for_groups = [&](Value depth, Value outer, const std::function<void(const Group&, const Group&)>& body) {
    for_steps(writer_, zero, count, group_,
              [&](Value line) { body({packed, packed.place(b_, line, depth)}, {sums, sums.place(b_, line, outer)}); });
  };
  const int step = axis == Axis::Depth ? dotted_lines_ : scaled_lines_;
  for_pieces(writer_, reader.lines(patch), writer_.integer(step), step, [&](const Range& few) {
    const Value offset = b_.sub(few.begin, reader.lines(patch).begin);
    if (axis == Axis::Depth) {
      return for_groups(zero, offset, [&](const Group& from, const Group& to) {
        dot(reader, {patch.batch, few, patch.depth}, from, to);
      });
    }
    reader.walk().visit(writer_, patch.outer, [&](const Stretch& stretch) {
      for_groups(offset, stretch.offset, [&](const Group& from, const Group& to) {
        scale(reader, {patch.batch, patch.outer, few}, stretch, from, to);
      });
    });
  });
}

// With vectors along the depth: the dot products of a few of the factor's lines with a group. Lines past the last
// repeat it.
void Streamer::dot(const Reader& reader, const Patch& patch, const Group& packed, const Group& sums) const {
  const int lanes = reader.walk().runs.lanes;
  const std::int64_t distance = reader.is_packed() ? prefetched_codes : work_.elements(prefetched_bytes);
  const Value ahead = writer_.own_size(std::max<std::int64_t>(dotted_lines_, distance / work_.product.depth));
  const Values zeros(static_cast<std::size_t>(group_) * dotted_lines_,
                     work_.zeros(b_, reader.is_packed() ? std::min(lanes, work_.lanes) : lanes));
  const Values dots = reader.walk().fold(writer_, patch.depth, zeros, [&](const Stretch& stretch, Values terms) {
    const Value mask = stretch.mask.lanes;
    const Group here{packed.lines, b_.add(packed.start, wide(b_, stretch.offset))};
    Values factors;
    for (int j = 0; j < group_; ++j) factors.push_back(b_.load(here.lines.array, place(here, j), lanes, 1, mask));
    for (int i = 0; i < dotted_lines_; ++i) {
      const Value line = b_.apply(ir::Op::Min, {b_.add(patch.outer.begin, i), b_.add(patch.outer.end, -1)});
      reader.prefetch(patch.batch, b_.add(line, ahead), stretch);
      if (reader.is_packed()) {
        add_packed(reader.read_packed(patch.batch, line, stretch), factors, i, terms);
        continue;
      }
      Value vector = reader.read(patch.batch, line, stretch);
      if (mask) vector = b_.select(mask, vector, zeros[0]);
      for (int j = 0; j < group_; ++j) {
        Value& sum = terms[j * dotted_lines_ + i];
        sum = multiply_add(b_, work_.problem.target, factors[j], vector, sum);
      }
    }
    return terms;
  });
  for (int j = 0; j < group_; ++j) {
    const auto first = dots.begin() + std::ptrdiff_t{j} * dotted_lines_;
    add_to(sums, j, sum_lanes(b_, Values(first, first + dotted_lines_)), {});
  }
}

// The scale is applied once, to the sum over the vector's registers.
void Streamer::add_packed(const Scaled& vector, const Values& factors, int line, Values& terms) const {
  const ir::Target& target = work_.problem.target;
  const int lanes = b_.type(terms.front()).lanes;
  for (int j = 0; j < group_; ++j) {
    Value part;
    for (int first = 0; first < b_.type(vector.levels).lanes; first += lanes) {
      const Value x = b_.extract(factors[j], first, lanes), y = b_.extract(vector.levels, first, lanes);
      part = part ? multiply_add(b_, target, x, y, part) : b_.mul(x, y);
    }
    Value& sum = terms[j * dotted_lines_ + line];
    sum = multiply_add(b_, target, part, vector.scale, sum);
  }
}

// With vectors along the outer axis: a few of the factor's lines, each scaled by a number from each line of a group.
void Streamer::scale(const Reader& reader, const Patch& patch, const Stretch& stretch, const Group& packed,
                     const Group& sums) const {
  const Values zeros(group_, work_.zeros(b_, reader.walk().runs.lanes));
  const Values totals = loop(writer_, patch.depth, zeros, [&](Value line, Values terms) {
    reader.prefetch(patch.batch, b_.add(line, scaled_lines_), stretch);
    const Value vector = reader.read(patch.batch, line, stretch);
    const Group here{packed.lines, b_.add(packed.start, wide(b_, b_.sub(line, patch.depth.begin)))};
    for (int j = 0; j < group_; ++j) {
      terms[j] = multiply_add(b_, work_.problem.target, b_.load(here.lines.array, place(here, j)), vector, terms[j]);
    }
    return terms;
  });
  for (int j = 0; j < group_; ++j) add_to(sums, j, totals[j], stretch.mask.lanes);
}

void Streamer::add_to(const Group& sums, int line, Value terms, Value mask) const {
  const Value so_far = b_.load(sums.lines.array, place(sums, line), b_.type(terms).lanes, 1, mask);
  b_.store(sums.lines.array, place(sums, line), b_.add(so_far, terms), 1, mask);
}

}  // namespace ingot::codegen::cpu
