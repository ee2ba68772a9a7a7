// Attention for a few rows, which is bound by reading the keys and values. A task takes all the rows of its batches.
#include <fmt/core.h>

#include <algorithm>

#include "codegen/kir/folds.hpp"
#include "codegen/schedule/cpu/attention/schedules.hpp"
#include "codegen/schedule/cpu/product/streamer.hpp"
#include "codegen/schedule/masks.hpp"

namespace ingot::codegen::cpu {
namespace {

using ir::Op;
using kir::Value;
using kir::Values;

// Longer blocks would rescale the sums less often, but read more of what a mask hides.
constexpr int least_block_keys = 64;

class DecodingWriter {
 public:
  explicit DecodingWriter(const AttentionWork& work) : work_(work) {
    for (const Work& score : work.scores) {
      queries_.push_back(add_lines(work.room_for(score.product.depth)));
      scores_.push_back(add_lines(block_keys_));
    }
  }

  Schedule write() {
    const Cut batches = Cut::into(work_.tasks(), attention_.batches);
    for_each(writer_, TaskNumber(writer_).take(batches), [&](Value batch) { write_batch(batch); });
    return Schedule::of(fmt::format("{}: keys in place, {} at a time; {} tasks", attention_.description(), block_keys_,
                                    batches.pieces()),
                        writer_.finish(batches.pieces()));
  }

 private:
  Lines add_lines(std::int64_t length) {
    const std::int64_t pitch = length + work_.values.lanes;
    return {b_.add_workgroup_array(dtype_, grouping_.most_lines * pitch), pitch, zero_};
  }

  RowState load_state(Value row) { return {b_.load(peaks_, row), b_.load(totals_, row)}; }
  void store_state(Value row, const RowState& state) {
    b_.store(peaks_, row, state.peak);
    b_.store(totals_, row, state.total);
  }

  void write_batch(Value batch) {
    batch_ = writer_.variable(batch, attention_.batches);
    for (std::size_t i = 0; const Work& score : work_.scores) {
      const Reader reader(writer_, score, score.product.left, Axis::Depth, score.granule(), 1);
      pack_lines(writer_, reader, {batch_, rows_, whole(writer_, score.product.depth)}, padded_rows_, queries_[i++]);
    }
    streamer_.clear(sums_, padded_rows_, width_.end);
    for_each(writer_, rows_, [&](Value row) { store_state(row, attention_.first_state(b_)); });

    for_pieces(
        writer_, whole(writer_, attention_.keys), writer_.integer(block_keys_), block_keys_, [&](const Range& keys) {
          const Value hidden = is_hidden(
              writer_, attention_, {batch, zero_, keys.begin, static_cast<int>(grouping_.most_lines), block_keys_});
          b_.when(hidden ? b_.apply(Op::Not, {hidden}) : Value{}, [&] { write_block(keys); });
        });
    for_each(writer_, rows_, [&](Value row) {
      work_.finish_row(writer_, batch_, row, load_state(row), sums_.array, b_.mul(row, sums_.pitch));
    });
  }

  // The weights take the place of the first score.
  void write_block(const Range& keys) {
    for (std::size_t i = 0; const Work& score : work_.scores) {
      const Streamer streamer(writer_, score, grouping_);
      const Patch patch{batch_, keys, whole(writer_, score.product.depth)};
      streamer.clear(scores_[i], padded_rows_, length_of(writer_, keys));
      streamer.multiply(score.product.rights[0], patch, queries_[i], padded_rows_, scores_[i]);
      ++i;
    }
    for_each(writer_, rows_, [&](Value row) {
      const Value peak = weigh(row, keys);
      if (attention_.has_softmax()) exponentiate(row, keys, peak);
      if (attention_.has_gates()) gate(row, keys);
    });
    streamer_.multiply(work_.values.product.rights[0], {batch_, width_, keys}, scores_[0], padded_rows_, sums_);
  }

  /// Returns the largest of them.
  Value weigh(Value row, const Range& keys) {
    const ir::Index row_index = writer_.variable(row, attention_.rows);
    const Value nothing = b_.splat(attention_.nothing(b_), lanes_);
    const Values peaks = along_keys_.fold(writer_, keys, {nothing}, [&](const Stretch& stretch, const Values& peak) {
      Values sums;
      for (const Lines& score : scores_)
        sums.push_back(b_.load(score.array, score.place(b_, row, stretch.offset), lanes_));
      const Position at{attention_.score_index(writer_.indices(), batch_, row_index, stretch.along), stretch.mask};
      Evaluator evaluator(writer_);
      Value weights = b_.splat(attention_.weigh(writer_, evaluator, at, sums), lanes_);
      if (stretch.mask.lanes) weights = b_.select(stretch.mask.lanes, weights, nothing);
      b_.store(scores_[0].array, scores_[0].place(b_, row, stretch.offset), weights);
      return Values{b_.apply(Op::Max, {peak[0], weights})};
    });
    return fold_lanes(b_, Op::Max, peaks[0]);
  }

  void exponentiate(Value row, const Range& keys, Value block_peak) {
    const RowState before = load_state(row);
    const Value peak = b_.apply(Op::Max, {before.peak, block_peak}), shift = attention_.shift(b_, peak);
    const Values totals = b_.loop(zero_, length_of(writer_, keys), writer_.integer(lanes_),
                                  {work_.values.zeros(b_, lanes_)}, [&](Value offset, const Values& total) {
                                    const Value place = scores_[0].place(b_, row, offset);
                                    const Value weights =
                                        attention_.exponential(b_, b_.load(scores_[0].array, place, lanes_), shift);
                                    b_.store(scores_[0].array, place, weights);
                                    return Values{b_.add(total[0], weights)};
                                  });
    const Value fading = attention_.exponential(b_, attention_.shift(b_, before.peak), shift);
    store_state(row, {peak, b_.add(b_.mul(before.total, fading), fold_lanes(b_, Op::Add, totals[0]))});
    for_steps(writer_, zero_, width_.end, work_.values.lanes, [&](Value offset) {
      const Value place = sums_.place(b_, row, offset);
      b_.store(sums_.array, place, b_.mul(b_.load(sums_.array, place, work_.values.lanes), fading));
    });
  }

  void gate(Value row, const Range& keys) {
    const ir::Index row_index = writer_.variable(row, attention_.rows);
    along_keys_.visit(writer_, keys, [&](const Stretch& stretch) {
      const Position at{attention_.score_index(writer_.indices(), batch_, row_index, stretch.along), stretch.mask};
      const Value place = scores_[0].place(b_, row, stretch.offset);
      Evaluator evaluator(writer_);
      b_.store(scores_[0].array, place,
               b_.mul(b_.load(scores_[0].array, place, lanes_), attention_.gate(writer_, evaluator, at)));
    });
  }

  const AttentionWork& work_;
  const Attention& attention_ = work_.attention;
  DType dtype_ = work_.values.dtype;
  int block_keys_ = std::max(least_block_keys, work_.values.granule());
  Walk along_keys_ = plain_walk(work_.problem, attention_.keys, work_.values.lanes, block_keys_);
  int lanes_ = along_keys_.runs.lanes;
  Grouping grouping_{work_.problem, attention_.rows, std::min<std::int64_t>(most_decoded_rows, work_.values.lanes)};
  KernelWriter writer_{work_.problem, "decoding", 1};
  kir::Builder& b_ = writer_.builder();
  Streamer streamer_{writer_, work_.values, grouping_};
  Value zero_ = writer_.integer(0);
  Range rows_ = whole(writer_, attention_.rows), width_ = whole(writer_, attention_.width);
  Value padded_rows_ = streamer_.padded(rows_.end);
  std::vector<Lines> queries_, scores_;  // for each score
  Lines sums_ = add_lines(work_.room_for(attention_.width));
  kir::Memory peaks_ = b_.add_workgroup_array(dtype_, grouping_.most_lines);
  kir::Memory totals_ = b_.add_workgroup_array(dtype_, grouping_.most_lines);
  ir::Index batch_;
};

}  // namespace

Schedule schedule_decoding(const AttentionWork& work) { return DecodingWriter(work).write(); }

}  // namespace ingot::codegen::cpu
