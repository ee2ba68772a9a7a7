// Products that use each element of the large factor only a few times, so that packing it would cost more than it
// saves. The small factor is packed, and a group of its lines at a time meets vectors of the large one as they lie in
// memory.
#include <fmt/core.h>

#include <algorithm>

#include "codegen/schedule/cpu/product/packer.hpp"
#include "codegen/schedule/cpu/product/schedules.hpp"
#include "codegen/schedule/cpu/product/skinny_plan.hpp"
#include "codegen/schedule/cpu/registers.hpp"

namespace ingot::codegen::cpu {
namespace {

using kir::Value;
using kir::Values;

class SkinnyWriter {
 public:
  SkinnyWriter(const Work& work, const Skinny& plan) : work_(work), plan_(plan), kernel_(work, plan.shares, "skinny") {}

  Schedule write() {
    padded_lines_ = b_.mul(b_.quotient(b_.add(lines_.end, group_ - 1), group_), group_);
    for_each(writer_, kernel_.batches, [&](Value batch) {
      batch_ = writer_.variable(batch, product_.batches);
      clear_sums();
      const Value step = writer_.integer(plan_.block_depth);
      for_pieces(writer_, kernel_.depth, step, plan_.block_depth, [&](const Range& block) {
        pack_smalls(block);
        for (std::size_t i = 0; i < plan_.larges.size(); ++i) multiply(static_cast<int>(i), block);
      });
      store_sums();
    });
    return kernel_.finish(
        fmt::format("the {} factor in place, with {} lines at once", left_is_large_ ? "left" : "right", group_));
  }

 private:
  // Lines of the small factors are numbered on from one sibling to the next. So are those of the sums.
  Value small_lines() { return b_.mul(padded_lines_, std::ssize(plan_.smalls)); }
  Value small_place(Value line, Value depth) { return b_.add(b_.mul(wide(line), small_pitch_), wide(depth)); }
  Value sum_place(int sibling, Value line, Value offset) {
    return b_.add(b_.mul(wide(b_.add(b_.mul(padded_lines_, sibling), line)), sum_pitch_), wide(offset));
  }
  Value wide(Value index) { return b_.cast(index, DType::I64); }

  void for_steps(Value end, int step, const std::function<void(Value)>& body) {
    cpu::for_steps(writer_, writer_.integer(0), end, step, body);
  }

  void clear_sums() {
    const int lanes = std::max(dotted_lines_, work_.lanes);
    for_steps(b_.mul(padded_lines_, product_.siblings()), 1, [&](Value line) {
      for_steps(length_of(writer_, outer_), lanes,
                [&](Value offset) { b_.store(sum_array_, sum_place(0, line, offset), kernel_.zeros(lanes)); });
    });
  }

  void add_to_sums(Value place, Value terms, Value mask = {}) {
    const Value sums = b_.load(sum_array_, place, b_.type(terms).lanes, 1, mask);
    b_.store(sum_array_, place, b_.add(sums, terms), 1, mask);
  }

  void pack_smalls(const Range& block) {
    for (int sibling = 0; const Factor& small : plan_.smalls) {
      const Value first = b_.mul(padded_lines_, sibling++);
      const auto place = [&](Value line, Value depth) {
        return b_.add(b_.mul(b_.add(first, line), small_pitch_), depth);
      };
      const Reader reader(writer_, work_, small, Axis::Depth, granule_, 1);
      packer_.pack(reader, {batch_, lines_, block}, padded_lines_, {small_array_, Axis::Depth, small_pitch_, place});
    }
  }

  void multiply(int sibling, const Range& block) {
    const Factor& large = plan_.larges[sibling];
    const Axis axis = reading_axis(work_, large);
    const int registers = axis == Axis::Depth ? 1 : work_.problem.target.vector_registers / 2 / largest_group;
    const Reader reader(writer_, work_, large, axis, granule_, std::min(registers, widest_registers));
    if (axis == Axis::Depth) {
      for_steps(length_of(writer_, outer_), dotted_lines_, [&](Value offset) {
        for_steps(small_lines(), group_,
                  [&](Value line) { dot(reader, block, offset, line, sum_place(sibling, line, offset)); });
      });
      return;
    }
    for_pieces(writer_, block, writer_.integer(plan_.streamed_lines), plan_.streamed_lines, [&](const Range& few) {
      reader.walk().visit(writer_, outer_, [&](const Stretch& stretch) {
        for_steps(small_lines(), group_, [&](Value line) {
          scale(reader, few, stretch, small_place(line, b_.sub(few.begin, block.begin)),
                sum_place(sibling, line, stretch.offset));
        });
      });
    });
  }

  // With vectors along the depth: the dot products of a few large lines with a group. Lines past the last repeat it.
  void dot(const Reader& reader, const Range& block, Value offset, Value group, Value sums_start) {
    const int lanes = reader.walk().runs.lanes;
    Values large_lines;
    for (int i = 0; i < dotted_lines_; ++i) {
      large_lines.push_back(b_.apply(ir::Op::Min, {b_.add(b_.add(outer_.begin, offset), i), b_.add(outer_.end, -1)}));
    }
    const Values zeros(group_ * large_lines.size(), kernel_.zeros(lanes));
    const Values dots = reader.walk().fold(writer_, block, zeros, [&](const Stretch& stretch, Values sums) {
      const Value mask = stretch.mask.lanes, start = small_place(group, stretch.offset);
      Values smalls;
      for (int j = 0; j < group_; ++j) {
        smalls.push_back(b_.load(small_array_, b_.add(start, j * small_pitch_), lanes, 1, mask));
      }
      for (int i = 0; i < dotted_lines_; ++i) {
        reader.prefetch(batch_, b_.add(large_lines[i], dotted_lines_), stretch);
        Value large = reader.read(batch_, large_lines[i], stretch);
        if (mask) large = b_.select(mask, large, kernel_.zeros(lanes));
        for (int j = 0; j < group_; ++j) {
          Value& sum = sums[j * dotted_lines_ + i];
          sum = kernel_.multiply_add(smalls[j], large, sum);
        }
      }
      return sums;
    });
    for (int j = 0; j < group_; ++j) {
      const auto first = dots.begin() + std::ptrdiff_t{j} * dotted_lines_;
      add_to_sums(b_.add(sums_start, j * sum_pitch_), sum_lanes(b_, Values(first, first + dotted_lines_)));
    }
  }

  // With vectors along the outer axis: a few large lines, each scaled by a number from each line of a group.
  void scale(const Reader& reader, const Range& few, const Stretch& stretch, Value smalls_start, Value sums_start) {
    const Values zeros(group_, kernel_.zeros(reader.walk().runs.lanes));
    const Values terms = loop(writer_, few, zeros, [&](Value line, Values sums) {
      reader.prefetch(batch_, b_.add(line, plan_.streamed_lines), stretch);
      const Value large = reader.read(batch_, line, stretch);
      const Value start = b_.add(smalls_start, wide(b_.sub(line, few.begin)));
      for (int j = 0; j < group_; ++j) {
        sums[j] = kernel_.multiply_add(b_.load(small_array_, b_.add(start, j * small_pitch_)), large, sums[j]);
      }
      return sums;
    });
    for (int j = 0; j < group_; ++j) add_to_sums(b_.add(sums_start, j * sum_pitch_), terms[j], stretch.mask.lanes);
  }

  void store_sums() {
    const Walk walk = plain_walk(work_.problem, plan_.larges[0].outer, work_.lanes, granule_);
    for_each(writer_, lines_, [&](Value line) {
      const ir::Index small = writer_.variable(line, plan_.smalls[0].outer);
      walk.visit(writer_, outer_, [&](const Stretch& stretch) {
        Values sums;
        for (int sibling = 0; sibling < product_.siblings(); ++sibling) {
          sums.push_back(b_.load(sum_array_, sum_place(sibling, line, stretch.offset), walk.runs.lanes));
        }
        const ir::Index row = left_is_large_ ? stretch.along : small, column = left_is_large_ ? small : stretch.along;
        kernel_.store({product_.result_index(writer_.indices(), batch_, row, column), stretch.mask}, sums);
      });
    });
  }

  const Work& work_;
  const Product& product_ = work_.product;
  const Skinny& plan_;
  ProductWriter kernel_;
  KernelWriter& writer_ = kernel_.writer;
  kir::Builder& b_ = writer_.builder();
  bool left_is_large_ = plan_.larges[0].is_left;
  Range outer_ = left_is_large_ ? kernel_.rows : kernel_.columns;  // of the large factor
  Range lines_ = whole(writer_, plan_.smalls[0].outer);
  int group_ = plan_.group;
  int granule_ = work_.granule();
  // Half of the registers hold their sums.
  int dotted_lines_ = plan_.larges[0].outer == 1 ? 1 : work_.problem.target.vector_registers / 2 / largest_group;
  std::int64_t small_pitch_ = plan_.block_depth + work_.lanes, sum_pitch_ = plan_.most_outer + work_.lanes;
  Packer packer_{kernel_, work_, plan_.block_depth + granule_};
  kir::Memory small_array_ =
      b_.add_workgroup_array(work_.dtype, std::ssize(plan_.smalls) * plan_.most_lines * small_pitch_);
  kir::Memory sum_array_ = b_.add_workgroup_array(work_.dtype, product_.siblings() * plan_.most_lines * sum_pitch_);
  ir::Index batch_;
  Value padded_lines_;  // of a small factor, in whole groups
};

}  // namespace

Schedule schedule_skinny(const Work& work, bool left_is_large) {
  const Skinny plan = plan_skinny(work, left_is_large);
  return SkinnyWriter(work, plan).write();
}

}  // namespace ingot::codegen::cpu
