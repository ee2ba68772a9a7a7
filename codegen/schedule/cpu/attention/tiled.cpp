// Attention with a row in each lane, so that the softmax needs nothing across lanes. Scores and sums are held turned:
// the queries and the weights are the microkernel's panels, and keys and values are its strips, as they lie in memory.
#include <fmt/core.h>

#include "codegen/schedule/cpu/attention/tiles.hpp"
#include "codegen/schedule/cpu/attention/turned_inputs.hpp"
#include "codegen/schedule/cpu/product/microkernel.hpp"
#include "codegen/schedule/cpu/product/packer.hpp"
#include "codegen/schedule/cpu/product/words.hpp"
#include "codegen/schedule/cpu/registers.hpp"
#include "codegen/schedule/masks.hpp"

namespace ingot::codegen::cpu {
namespace {

using ir::Op;
using kir::Value;
using kir::Values;

class TiledWriter {
 public:
  explicit TiledWriter(const AttentionWork& work) : work_(work) {
    for (const Work& score : work.scores) {
      scores_.push_back({score, whole(writer_, score.product.depth), add_panels(), add_block(),
                         add_array(std::int64_t{tiles_.block_keys} * panel_)});
    }
  }

  Schedule write() {
    b_.kernel().is_compute_bound = true;
    const std::int64_t count = ir::ceil_div(attention_.rows, tiles_.rows());
    const Tiling tiling = Tiling::into(work_.tasks(), attention_.batches, count);
    const Tile task = TaskNumber(writer_).take(tiling);
    // Under a causal mask the last tiles take longest, so they start first.
    const Value last = writer_.own_size(count - 1);
    for_each(writer_, task.runs, [&](Value batch) {
      for_each(writer_, task.vectors,
               [&](Value tile) { write_tile(batch, b_.mul(b_.sub(last, tile), tiles_.rows())); });
    });
    return Schedule::of(fmt::format("{}: tiles of {} x {} rows, {} keys at a time; {} tasks", attention_.description(),
                                    tiles_.panels, panel_, tiles_.block_keys, tiling.tiles()),
                        writer_.finish(tiling.tiles()));
  }

 private:
  struct Score {
    const Work& work;
    Range depth;
    kir::Memory queries, keys;
    kir::Memory sums;  ///< a vector for each key. The weights take the place of the first score's
  };

  kir::Memory add_array(std::int64_t elements) { return b_.add_workgroup_array(work_.values.dtype, elements); }
  kir::Memory add_panels() { return add_array(tiles_.rows() * tiles_.room); }
  kir::Memory add_block() { return add_array(ir::round_up(tiles_.block_keys, lanes_) * tiles_.pitch); }

  // Panels are named by the offset of their first row in the tile.
  Value panel_start(Value panel) { return b_.mul(panel, tiles_.room); }
  Panel queries_of(const Score& score, Value panel) {
    return {score.queries, panel_start(panel), panel_, score.work.per_word};
  }
  Strip keys_of(const Score& score, Value key) {
    return {score.keys, b_.mul(key, tiles_.pitch), tiles_.strip, tiles_.pitch, 1};
  }
  Value place(Value start, Value line) { return wide(b_, b_.add(start, b_.mul(line, panel_))); }
  Value load(kir::Memory array, Value index) { return b_.load(array, index, panel_, panel_); }
  void store(kir::Memory array, Value index, Value vector) { b_.store(array, index, b_.splat(vector, panel_), panel_); }
  Value round_up(Value count, int multiple) {
    return b_.mul(b_.quotient(b_.add(count, multiple - 1), multiple), multiple);
  }
  void for_steps(Value end, int step, const std::function<void(Value)>& body) {
    cpu::for_steps(writer_, zero_, end, step, body);
  }

  /// The patch begins at a multiple of `outer_step` and of `depth_step`.
  Reader reader_of(const Work& work, const Factor& factor, int outer_step, int depth_step) {
    const Axis axis = reading_axis(work, factor);
    return {writer_, work, factor, axis, axis == Axis::Outer ? outer_step : depth_step, widest_registers};
  }

  void write_tile(Value batch, Value first_row) {
    batch_ = writer_.variable(batch, attention_.batches);
    const Range rows = piece_of(writer_, rows_, first_row, writer_.integer(tiles_.rows()), tiles_.rows());
    const Value row_count = length_of(writer_, rows);
    start_tile(rows);
    const auto [first, end] =
        visible_blocks(writer_, attention_, {batch, first_row, {}, tiles_.rows(), tiles_.block_keys});
    cpu::for_steps(writer_, first, end, 1, [&](Value number) {
      const Range keys =
          piece_of(writer_, keys_, b_.mul(number, tiles_.block_keys), writer_.integer(tiles_.block_keys), keys_.most);
      pack_block(keys);
      for_steps(row_count, panel_, [&](Value panel) {
        const ScoreBlock block{batch, b_.add(first_row, panel), keys.begin, panel_, tiles_.block_keys};
        const Value hidden = is_hidden(writer_, attention_, block);
        b_.when(hidden ? b_.apply(Op::Not, {hidden}) : Value{},
                [&] { write_block(block, panel, length_of(writer_, keys)); });
      });
    });
    for_steps(row_count, lanes_, [&](Value offset) { finish_rows(rows, offset); });
  }

  void start_tile(const Range& rows) {
    const Value padded_rows = round_up(length_of(writer_, rows), panel_);
    const auto in_panels = [&](Value row, Value depth) {
      const Value lane = b_.remainder(row, panel_);
      return b_.add(b_.add(panel_start(b_.sub(row, lane)), b_.mul(depth, panel_)), lane);
    };
    for (const Score& score : scores_) {
      const Reader reader = reader_of(score.work, score.work.product.left, panel_, granule_);
      packer_.pack(reader, {batch_, rows, score.depth}, padded_rows, {score.queries, Axis::Outer, panel_, in_panels});
      for_steps(padded_rows, panel_,
                [&](Value panel) { fill_words(writer_, score.work, queries_of(score, panel), score.depth.end); });
    }
    const RowState state = attention_.first_state(b_);
    for_steps(padded_rows, panel_, [&](Value panel) {
      store(peaks_, panel, state.peak);
      store(totals_, panel, state.total);
      for_steps(round_up(padded_width_, lanes_), 1,
                [&](Value column) { store(sums_, place(panel_start(panel), column), work_.values.zeros(b_, panel_)); });
    });
  }

  void pack_block(const Range& keys) {
    const auto by_outer = [&](Value outer, Value depth) { return b_.add(b_.mul(outer, tiles_.pitch), depth); };
    const auto by_depth = [&](Value outer, Value depth) { return by_outer(depth, outer); };
    const Value padded_keys = round_up(length_of(writer_, keys), tiles_.strip);
    for (const Score& score : scores_) {
      const Reader reader = reader_of(score.work, score.work.product.rights[0], tiles_.block_keys, granule_);
      packer_.pack(reader, {batch_, keys, score.depth}, padded_keys, {score.keys, Axis::Depth, tiles_.pitch, by_outer});
      for_steps(padded_keys, tiles_.strip,
                [&](Value key) { fill_words(writer_, score.work, keys_of(score, key), score.depth.end); });
    }
    const Reader reader = reader_of(work_.values, work_.values.product.rights[0], granule_, tiles_.block_keys);
    const Patch patch{batch_, width_, keys};
    if (reader.axis() == Axis::Depth)
      return packer_.pack(reader, patch, padded_width_, {values_, Axis::Outer, tiles_.pitch, by_depth});
    for_steps(length_of(writer_, keys), 1, [&](Value key) {
      packer_.pack_line(reader, patch, key, padded_width_, values_, b_.mul(key, tiles_.pitch));
    });
  }

  void write_block(const ScoreBlock& block, Value panel, Value key_count) {
    for (const Score& score : scores_) {
      for_steps(key_count, tiles_.strip, [&](Value key) {
        const Values sums = multiply(writer_, keys_of(score, key), queries_of(score, panel), score.depth.end);
        for (std::int64_t line = 0; const Value sum : sums) {
          store(score.sums, b_.add(place(zero_, key), panel_ * line++), sum);
        }
      });
    }
    turned_inputs_.fill(batch_, block, key_count);
    const Values peak = with_masks(writer_, attention_, block, [&](Evaluator& evaluator, bool /*is_ragged*/) {
      return weigh(evaluator, block, key_count);
    });
    add_values(panel, key_count, attention_.has_softmax() ? exponentiate(block, panel, key_count, peak[0]) : Value{});
  }

  Position rows_of(const ScoreBlock& block) {
    const bool is_whole = work_.problem.divides(panel_, attention_.rows);
    const ir::Index rows = is_whole ? writer_.aligned_run(b_.quotient(block.row, panel_), panel_, attention_.rows)
                                    : writer_.run(block.row, panel_, attention_.rows);
    return {rows, {{}, is_whole ? Value{} : writer_.run_mask(block.row, panel_, rows_.end).lanes}};
  }

  /// Of the scores of a block's key number `key`, where the evaluator is given the turned inputs.
  Position go_to(Evaluator& evaluator, const ScoreBlock& block, const Position& rows, Value key) {
    const ir::Index key_index = writer_.variable(b_.add(block.key, key), attention_.keys);
    turned_inputs_.bind(evaluator, {batch_, rows.index, key_index}, rows.mask, key);
    return {attention_.score_index(writer_.indices(), batch_, rows.index, key_index), rows.mask};
  }

  /// With a softmax, returns the largest logits.
  Values weigh(Evaluator& evaluator, const ScoreBlock& block, Value key_count) {
    const Position rows = rows_of(block);
    const Values nothing(attention_.has_softmax() ? 1 : 0, b_.splat(attention_.nothing(b_), panel_));
    return b_.loop(zero_, key_count, writer_.integer(1), nothing, [&](Value key, Values peaks) {
      Values sums;
      for (const Score& score : scores_) sums.push_back(load(score.sums, place(zero_, key)));
      const Value weights = attention_.weigh(writer_, evaluator, go_to(evaluator, block, rows, key), sums);
      store(scores_[0].sums, place(zero_, key), weights);
      for (Value& peak : peaks) peak = b_.apply(Op::Max, {peak, weights});
      return peaks;
    });
  }

  /// Returns what the sums so far must be multiplied by.
  Value exponentiate(const ScoreBlock& block, Value panel, Value key_count, Value block_peak) {
    const Position rows = rows_of(block);
    const auto gated = [&](Value weights, Value key) {
      Evaluator evaluator(writer_);
      return b_.mul(weights, attention_.gate(writer_, evaluator, go_to(evaluator, block, rows, key)));
    };
    const Value old_peak = load(peaks_, panel), peak = b_.apply(Op::Max, {old_peak, block_peak});
    const Value shift = attention_.shift(b_, peak);
    const Values total = b_.loop(
        zero_, key_count, writer_.integer(1), {work_.values.zeros(b_, panel_)}, [&](Value key, const Values& so_far) {
          const Value weights = attention_.exponential(b_, load(scores_[0].sums, place(zero_, key)), shift);
          store(scores_[0].sums, place(zero_, key), attention_.has_gates() ? gated(weights, key) : weights);
          return Values{b_.add(so_far[0], weights)};
        });
    const Value fading = attention_.exponential(b_, attention_.shift(b_, old_peak), shift);
    store(peaks_, panel, peak);
    store(totals_, panel, b_.add(b_.mul(load(totals_, panel), fading), total[0]));
    return fading;
  }

  void add_values(Value panel, Value key_count, Value fading) {
    for_steps(width_.end, tiles_.strip, [&](Value column) {
      const Values terms = multiply(writer_, {values_, column, tiles_.strip, 1, tiles_.pitch},
                                    {scores_[0].sums, zero_, panel_}, key_count);
      for (std::int64_t line = 0; const Value term : terms) {
        const Value index = b_.add(place(panel_start(panel), column), panel_ * line++), sum = load(sums_, index);
        store(sums_, index, fading ? multiply_add(b_, work_.problem.target, sum, fading, term) : b_.add(sum, term));
      }
    });
  }

  // A register of rows is turned back into the block of values, which is free by now.
  void finish_rows(const Range& tile, Value offset) {
    const Value lane = b_.remainder(offset, panel_), start = b_.add(panel_start(b_.sub(offset, lane)), lane);
    for_steps(width_.end, lanes_, [&](Value column) {
      Values square;
      for (std::int64_t line = 0; line < lanes_; ++line)
        square.push_back(b_.load(sums_, b_.add(place(start, column), line * panel_), lanes_));
      for (std::int64_t line = 0; const Value row : transpose(b_, square))
        b_.store(values_, b_.add(wide(b_, column), tiles_.pitch * line++), row);
    });
    const Range rows = piece_of(writer_, tile, b_.add(tile.begin, offset), writer_.integer(lanes_), lanes_);
    for_each(writer_, rows, [&](Value row) {
      const Value in_tile = b_.sub(row, tile.begin);
      const RowState state{b_.load(peaks_, in_tile), b_.load(totals_, in_tile)};
      work_.finish_row(writer_, batch_, row, state, values_, b_.mul(b_.sub(row, rows.begin), tiles_.pitch));
    });
  }

  const AttentionWork& work_;
  const Attention& attention_ = work_.attention;
  AttentionTiles tiles_{work_};
  int lanes_ = work_.values.lanes, granule_ = work_.values.granule(), panel_ = tiles_.panel_rows;
  KernelWriter writer_{work_.problem, "tiles", 1};
  kir::Builder& b_ = writer_.builder();
  Packer packer_{writer_, work_.values, tiles_.staging_pitch};
  Value zero_ = writer_.integer(0);
  Range rows_ = whole(writer_, attention_.rows), keys_ = whole(writer_, attention_.keys);
  Range width_ = whole(writer_, attention_.width);
  Value padded_width_ = round_up(width_.end, tiles_.strip);
  std::vector<Score> scores_;
  kir::Memory values_ = add_block(), sums_ = add_panels();
  kir::Memory peaks_ = add_array(tiles_.rows()), totals_ = add_array(tiles_.rows());
  TurnedInputs turned_inputs_{writer_, work_, tiles_};
  ir::Index batch_;
};

}  // namespace

Schedule schedule_tiled_attention(const AttentionWork& work) { return TiledWriter(work).write(); }

}  // namespace ingot::codegen::cpu
