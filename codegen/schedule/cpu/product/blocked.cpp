// A task takes its tile of the result a block of the depth at a time. The right factors' block is packed in panels and
// stays in the L2 cache, while the left one passes through the L1 cache a band of strips at a time.
#include <fmt/core.h>

#include <algorithm>

#include "codegen/schedule/cpu/product/blocking.hpp"
#include "codegen/schedule/cpu/product/microkernel.hpp"
#include "codegen/schedule/cpu/product/packer.hpp"
#include "codegen/schedule/cpu/product/schedules.hpp"
#include "codegen/schedule/cpu/product/words.hpp"
#include "codegen/schedule/cpu/registers.hpp"

namespace ingot::codegen::cpu {
namespace {

using kir::Value;
using kir::Values;

// Of the microkernel, between prefetches. A burst of them would stall it until there is room for more reads in flight.
constexpr std::int64_t steps_between_prefetches = 64;

class BlockedWriter {
 public:
  BlockedWriter(const Work& work, const Blocking& blocking)
      : work_(work), blocking_(blocking), kernel_(work, blocking.shares, "blocks"), left_(reader_of(product_.left)) {
    for (const Factor& right : product_.rights) rights_.push_back(reader_of(right));
  }

  Schedule write() {
    b_.kernel().is_compute_bound = true;
    const Value block_depth = writer_.own_size(blocking_.block_depth);
    panels_ = b_.quotient(b_.add(length_of(writer_, kernel_.columns), panel_ - 1), panel_);
    panel_size_ = b_.mul(block_depth, panel_);
    const bool keeps_sums = blocking_.shares.depth.step > blocking_.block_depth;
    sums_pitch_ = b_.mul(writer_.own_size(keeps_sums ? product_.siblings() * panel_ : 0), panels_);
    for_each(writer_, kernel_.batches, [&](Value batch) {
      batch_ = writer_.variable(batch, product_.batches);
      for_pieces(writer_, kernel_.depth, block_depth, blocking_.block_depth, [&](const Range& block) {
        pack_rights(block);
        for_pieces(writer_, kernel_.rows, writer_.integer(band_), band_,
                   [&](const Range& band) { multiply_band({batch_, band, block}); });
      });
    });
    return kernel_.finish(
        fmt::format("blocks of depth {}, {} x {} in registers", blocking_.block_depth, strip_, panel_));
  }

 private:
  Reader reader_of(const Factor& factor) {
    const Axis axis = reading_axis(work_, factor);
    const int outer_granule = factor.is_left ? strip_ : panel_;
    const int granule = axis == Axis::Depth ? work_.granule() : outer_granule;
    return {writer_, work_, factor, axis, granule, widest_registers};
  }

  // The panels of one sibling follow those of the one before.
  void pack_rights(const Range& block) {
    for (int sibling = 0; sibling < product_.siblings(); ++sibling) {
      const auto place = [&](Value column, Value depth) {
        const Value panel = b_.add(b_.mul(panels_, sibling), b_.quotient(column, panel_));
        return b_.add(b_.mul(panel, panel_size_), b_.add(b_.mul(depth, panel_), b_.remainder(column, panel_)));
      };
      packer_.pack(rights_[sibling], {batch_, kernel_.columns, block}, b_.mul(panels_, panel_),
                   {right_array_, Axis::Outer, panel_, place});
    }
    for_steps(writer_, writer_.integer(0), b_.mul(panels_, product_.siblings()), 1,
              [&](Value panel) { fill_words(writer_, work_, panel_at(panel), length_of(writer_, block)); });
  }

  Panel panel_at(Value number) { return {right_array_, b_.mul(number, panel_size_), panel_, work_.per_word}; }

  void multiply_band(const Patch& band) {
    const Value strips = b_.quotient(b_.add(length_of(writer_, band.outer), strip_ - 1), strip_);
    const auto place = [&](Value row, Value depth) { return b_.add(b_.mul(row, left_pitch_), depth); };
    packer_.pack(left_, band, b_.mul(strips, strip_), {left_array_, Axis::Depth, left_pitch_, place});

    const Value all_panels = b_.mul(panels_, product_.siblings());
    const Value is_last = b_.equal(band.depth.end, kernel_.depth.end);
    for_each(writer_, {writer_.integer(0), strips, band_ / strip_}, [&](Value strip) {
      const Value first_row = b_.add(band.outer.begin, b_.mul(strip, strip_));
      const Range rows = piece_of(writer_, band.outer, first_row, writer_.integer(strip_), strip_);
      const Value sums = b_.mul(b_.sub(first_row, kernel_.rows.begin), sums_pitch_);
      const Strip left{left_array_, b_.mul(strip, strip_ * left_pitch_), strip_, left_pitch_, 1};
      fill_words(writer_, work_, left, length_of(writer_, band.depth));
      for_steps(writer_, writer_.integer(0), all_panels, 1, [&](Value panel) {
        b_.when(b_.both(is_last, b_.less(panel, panels_)), [&] { prepare_epilogue(rows, panel); });
        const Value turn = b_.add(b_.mul(strip, all_panels), panel);
        const Values products = multiply_and_prefetch(left, panel_at(panel), band, turn, b_.mul(strips, all_panels));
        accumulate(products, b_.add(sums, b_.mul(panel, strip_ * panel_)), band.depth);
      });
      b_.when(is_last, [&] { store_strip(rows, sums); });
    });
  }

  // Memory would idle while the microkernels run, so each of a band's `turns` asks for a share of the next band.
  // Windows mostly overlap with those before them, and their indices are dear.
  Values multiply_and_prefetch(const Strip& left, const Panel& right, const Patch& band, Value turn, Value turns) {
    if (left_.walk().runs.count > 1) return multiply(writer_, left, right, length_of(writer_, band.depth));
    const Range next = piece_of(writer_, kernel_.rows, band.outer.end, writer_.integer(band_), band_);
    return multiply_in_pieces(writer_, left, right, band.depth, ir::round_up(steps_between_prefetches, work_.granule()),
                              [&](const Range& depth) { prefetch_left({batch_, next, depth}, turn, turns); });
  }

  void prefetch_left(const Patch& patch, Value turn, Value turns) {
    const Range &lines = left_.lines(patch), &along = left_.along(patch);
    b_.when(b_.less(patch.outer.begin, kernel_.rows.end), [&] {
      b_.loop(b_.add(lines.begin, turn), lines.end, turns, {}, [&](Value line, const Values& nothing) {
        left_.walk().visit(writer_, along, [&](const Stretch& stretch) { left_.prefetch(batch_, line, stretch); });
        return nothing;
      });
    });
  }

  void prepare_epilogue(const Range& rows, Value panel) {
    const ir::Index columns =
        writer_.run(b_.add(kernel_.columns.begin, b_.mul(panel, panel_)), panel_, product_.columns);
    for_each(writer_, rows, [&](Value row) {
      const ir::Index row_index = writer_.variable(row, product_.rows);
      kernel_.prepare_epilogue(product_.result_index(writer_.indices(), batch_, row_index, columns));
    });
  }

  void accumulate(const Values& products, Value start, const Range& block) {
    const auto place = [&](int row) { return b_.add(wide(b_, start), std::int64_t{row} * panel_); };
    const auto added = [&] {
      Values sums = products;
      for (int row = 0; Value& sum : sums) sum = b_.add(sum, b_.load(sum_array_, place(row++), panel_, panel_));
      return sums;
    };
    const Values sums = b_.choose(b_.less(kernel_.depth.begin, block.begin), added, [&] { return products; });
    for (int row = 0; const Value sum : sums) b_.store(sum_array_, place(row++), sum, panel_);
  }

  void store_strip(const Range& rows, Value start) {
    const Walk walk = plain_walk(work_.problem, product_.columns, std::min(panel_, 2 * work_.lanes), panel_);
    for_each(writer_, rows, [&](Value row) {
      const ir::Index row_index = writer_.variable(row, product_.rows);
      const Value row_start = b_.add(start, b_.mul(b_.sub(row, rows.begin), panel_));
      walk.visit(writer_, kernel_.columns, [&](const Stretch& stretch) {
        const Value first = b_.add(row_start, b_.remainder(stretch.offset, panel_));
        Values sums;
        for (int sibling = 0; sibling < product_.siblings(); ++sibling) {
          const Value panel = b_.add(b_.mul(panels_, sibling), b_.quotient(stretch.offset, panel_));
          sums.push_back(b_.load(sum_array_, b_.add(first, b_.mul(panel, strip_ * panel_)), walk.runs.lanes));
        }
        kernel_.store({product_.result_index(writer_.indices(), batch_, row_index, stretch.along), stretch.mask}, sums);
      });
    });
  }

  const Work& work_;
  const Product& product_ = work_.product;
  const Blocking& blocking_;
  int strip_ = blocking_.strip_rows, panel_ = blocking_.panel_columns;
  ProductWriter kernel_;
  KernelWriter& writer_ = kernel_.writer;
  kir::Builder& b_ = writer_.builder();
  Reader left_;
  std::vector<Reader> rights_;
  std::int64_t band_ = left_.axis() == Axis::Outer ? blocking_.turned_band_rows : strip_;
  std::int64_t left_pitch_ = blocking_.left_pitch;
  Packer packer_{writer_, work_, blocking_.staging_pitch};
  kir::Memory left_array_ = b_.add_workgroup_array(work_.dtype, blocking_.left_elements);
  kir::Memory right_array_ = b_.add_workgroup_array(work_.dtype, blocking_.right_elements);
  kir::Memory sum_array_ = b_.add_workgroup_array(work_.dtype, blocking_.sum_elements);
  ir::Index batch_;
  Value panels_, panel_size_;  // of one sibling in this task's columns, and the elements of each
  Value sums_pitch_;           // for each row. If the depth is one block, all strips use the same sums
};

}  // namespace

Schedule schedule_blocked(const Work& work) {
  const Blocking blocking = choose_blocking(work);
  Schedule schedule = BlockedWriter(work, blocking).write();
  schedule.variants = blocking_variants;
  return schedule;
}

}  // namespace ingot::codegen::cpu
