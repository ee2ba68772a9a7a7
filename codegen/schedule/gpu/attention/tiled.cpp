// Attention on any GPU, as a series of products of one shape. Their results pass through workgroup memory to threads
// that each keep a part of one row, so the softmax need not know where a matrix unit holds its sums.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "codegen/schedule/gpu/attention/blocks.hpp"
#include "codegen/schedule/gpu/attention/decoding_layout.hpp"
#include "codegen/schedule/gpu/attention/partials.hpp"
#include "codegen/schedule/gpu/attention/schedules.hpp"
#include "codegen/schedule/gpu/product/staging.hpp"
#include "codegen/schedule/masks.hpp"

namespace ingot::codegen::gpu {
namespace {

using ir::Op;
using kir::Value;
using kir::Values;

constexpr int loads_in_flight = 4;
constexpr std::int64_t resident_workgroups = 2;

class TiledAttention {
 public:
  TiledAttention(const Problem& problem, const Attention& attention, const BlockShape& shape)
      : attention_(attention), shape_(shape), writer_(problem, "tiles", shape.threads) {
    for (std::size_t i = 0; i < attention.scores.size(); ++i)
      results_.push_back(b_.add_workgroup_array(shape.sum_type, shape.sums_size()));
    // Under a causal mask the last rows take longest, so they go first.
    const Value blocks = writer_.own_size(row_blocks_), last = b_.add(blocks, -1);
    const Value tile = b_.quotient(writer_.workgroup_id(), split_count_);
    batch_ = b_.quotient(tile, blocks);
    first_row_ = b_.mul(b_.sub(last, b_.remainder(tile, blocks)), shape.rows);
  }

  // The loop carries a thread's peak, its part of the total, and its sums, in order of their slabs of columns.
  Schedule write() {
    const RowState start = attention_.first_state(b_);
    Values initial{start.peak, start.total};
    initial.insert(initial.end(), static_cast<std::size_t>(slabs_) * runs_,
                   b_.splat(b_.real(shape_.sum_type, 0), lanes_));
    const auto step = [&](Value first_key, const Values& so_far) {
      const Value hidden = is_hidden(writer_, attention_, {batch_, first_row_, first_key, shape_.rows, shape_.side});
      const auto take = [&] { return take_keys(first_key, so_far); };
      return hidden ? b_.choose(hidden, [&] { return so_far; }, take) : take();
    };
    const Value end = writer_.size(attention_.keys, Role::Columns);
    const Values found = b_.loop(b_.mul(split_, side_), end, b_.mul(split_count_, side_), initial, step);
    finish({found[0], found[1]}, sums_in(found));
    Schedule schedule =
        Schedule::of(fmt::format("{}: {} tiles, {} rows by {} keys", attention_.description(),
                                 shape_.uses_fragments ? "fragment" : "register", shape_.rows, shape_.side),
                     writer_.finish(attention_.batches * row_blocks_ * splits_));
    if (splits_ > 1) merge_splits(writer_.problem(), attention_, splits_, schedule);
    return schedule;
  }

 private:
  static Values sums_in(const Values& carried) { return {carried.begin() + Partials::state_size, carried.end()}; }
  Value row_exists(Value row) { return writer_.is_within(row, attention_.rows, shape_.rows, Role::Rows); }
  Value result_index(Value row, Value column) {
    return b_.add(b_.mul(row, shape_.pitch(shape_.side, shape_.sum_type)), column);
  }
  Value own_index(int run) { return b_.add(result_index(place_, first_column_), run * lanes_); }

  Values take_keys(Value first_key, const Values& so_far) {
    for (std::size_t i = 0; const Product& score : attention_.scores) multiply_scores(score, first_key, results_[i++]);
    b_.barrier();
    RowState state{so_far[0], so_far[1]};
    Value scale;
    const Value own_peak = weigh(first_key, state.peak);
    if (attention_.has_softmax()) {
      b_.store(peaks_, thread_, own_peak);
      b_.barrier();
      const Value peak = of_row(Op::Max, peaks_, place_);
      scale = fading(b_, attention_, state.peak, peak);
      state = {peak, exponentiate(first_key, attention_.shift(b_, peak), b_.mul(state.total, scale))};
    }
    Values next = add_values(first_key, scale, sums_in(so_far));
    next.insert(next.begin(), {state.peak, state.total});
    return next;
  }

  /// Combines what the threads of a row have left.
  Value of_row(Op op, kir::Memory array, Value row) {
    Value result = b_.load(array, row);
    for (int first = shape_.rows; first < shape_.threads; first += shape_.rows)
      result = b_.apply(op, {result, b_.load(array, b_.add(row, first))});
    return result;
  }

  /// A barrier must follow.
  BlockTile stage(const Product& product, const Factor& factor, Value outer, Value depth) {
    const BlockTile tile{factor.is_left ? left_ : right_, factor.is_left, factor.is_turned};
    Staging staging(writer_, product, factor, factor.is_left ? shape_.rows : shape_.side, shape_.side, shape_.threads);
    const int alignment = std::min(staging.lanes(), shape_.lanes(shape_.factor_type));
    const int together = std::gcd(staging.rounds(), loads_in_flight);
    b_.repeat(zero_, writer_.integer(staging.rounds()), together, [&](Value round) {
      std::vector<std::pair<Piece, Value>> runs;
      for (int i = 0; i < together; ++i) {
        const Piece piece = staging.piece({batch_, outer, depth}, thread_, b_.add(round, i));
        runs.emplace_back(piece, b_.cast(staging.load(piece), shape_.factor_type));
      }
      for (const auto& [piece, run] : runs)
        b_.store(tile.array, blocks_->index(tile, piece.outer, piece.depth), run, alignment, piece.is_in_tile);
    });
    return tile;
  }

  void multiply_scores(const Product& score, Value first_key, kir::Memory result) {
    const auto step = [&](Value depth, const Values& so_far) {
      const BlockTile queries = stage(score, score.left, first_row_, depth);
      const BlockTile keys = stage(score, score.rights[0], first_key, depth);
      b_.barrier();
      Values sums = blocks_->multiply(queries, keys, so_far);
      b_.barrier();
      return sums;
    };
    const Value end = writer_.size(score.depth, Role::Count);
    blocks_->store(result, b_.loop(zero_, end, side_, blocks_->zeros(), step));
  }

  /// Goes through this thread's runs of columns, carrying a value.
  Value fold_runs(Value initial, const std::function<Value(Value, Value)>& body) {
    const Value end = b_.add(first_column_, runs_ * lanes_);
    return b_.loop(first_column_, end, writer_.integer(lanes_), {initial},
                   [&](Value column, const Values& so_far) { return Values{body(column, so_far[0])}; })[0];
  }

  Position position_of(Value key) {
    const Value row = b_.add(first_row_, place_), is_row = row_exists(row);
    const Value exists = b_.both(is_row, writer_.is_within(key, attention_.keys, shape_.side, Role::Columns));
    const ir::Index batch = writer_.variable(batch_, attention_.batches),
                    row_index = writer_.variable(row, attention_.rows);
    return {attention_.score_index(writer_.indices(), batch, row_index, writer_.variable(key, attention_.keys)),
            {exists}};
  }

  Value weigh_one(Evaluator& evaluator, const Values& scores, Value key) {
    const Position at = position_of(key);
    const Value weight = attention_.weigh(writer_, evaluator, at, scores);
    if (attention_.keeps_scores())
      writer_.store(writer_.buffer(attention_.parts.kept), at, attention_.kept_at(writer_, evaluator, at));
    return at.mask.any ? b_.select(at.mask.any, weight, attention_.nothing(b_)) : weight;
  }

  Value gates_of_run(Value first_key) {
    Evaluator evaluator(writer_);
    Values gates(lanes_);
    for (int lane = 0; Value& gate : gates)
      gate = attention_.gate(writer_, evaluator, position_of(b_.add(first_key, lane++)));
    return b_.pack(gates);
  }

  /// Leaves logits in the first score's place and raises the peak, or with no softmax leaves the weights in their tile.
  Value weigh(Value first_key, Value earlier_peak) {
    return fold_runs(earlier_peak, [&](Value column, Value peak) {
      const Value index = result_index(place_, column);
      Values runs, weights;
      for (const kir::Memory result : results_) runs.push_back(b_.load(result, index, lanes_, lanes_));
      Evaluator evaluator(writer_);
      for (int lane = 0; lane < lanes_; ++lane) {
        Values scores;
        for (const Value run : runs) scores.push_back(b_.extract(run, lane));
        weights.push_back(weigh_one(evaluator, scores, b_.add(b_.add(first_key, column), lane)));
        if (attention_.has_softmax()) peak = b_.apply(Op::Max, {peak, weights.back()});
      }
      if (attention_.has_softmax()) {
        b_.store(results_[0], index, b_.pack(weights), lanes_);
      } else {
        store_weights(column, b_.pack(weights));
      }
      return peak;
    });
  }

  /// Adds this thread's weights to the total.
  Value exponentiate(Value first_key, Value shift, Value earlier_total) {
    return fold_runs(earlier_total, [&](Value column, Value total) {
      const Value logits = b_.load(results_[0], result_index(place_, column), lanes_, lanes_);
      const Value weights = attention_.exponential(b_, logits, shift);
      store_weights(column,
                    attention_.has_gates() ? b_.mul(weights, gates_of_run(b_.add(first_key, column))) : weights);
      for (int lane = 0; lane < lanes_; ++lane) total = b_.add(total, b_.extract(weights, lane));
      return total;
    });
  }

  void store_weights(Value column, Value weights) {
    const Value index = blocks_->index(weights_, place_, column);
    b_.store(left_, index, b_.cast(weights, shape_.factor_type), lanes_);
  }

  // Registers cannot be indexed, so the slabs take turns in the first one's place, and `body` is spelled out once.
  Values for_slabs(const Values& all_sums, const std::function<void(Value, std::span<Value>)>& body) {
    return b_.loop(zero_, writer_.integer(slabs_ * shape_.side), side_, all_sums, [&](Value column, Values sums) {
      body(column, std::span(sums).first(runs_));
      std::ranges::rotate(sums, sums.begin() + runs_);
      return sums;
    });
  }

  Values add_values(Value first_key, Value scale, const Values& all_sums) {
    return for_slabs(all_sums, [&](Value column, std::span<Value> sums) {
      const BlockTile values = stage(attention_.values, attention_.values.rights[0], column, first_key);
      b_.barrier();
      blocks_->store(results_[0], blocks_->multiply(weights_, values, blocks_->zeros()));
      b_.barrier();
      for (int run = 0; Value& sum : sums) {
        const Value more = b_.load(results_[0], own_index(run++), lanes_, lanes_);
        sum = scale ? b_.apply(Op::Fma, {sum, scale, more}) : b_.add(sum, more);
      }
    });
  }

  // Here neighbouring threads take neighbouring columns.
  void finish(const RowState& state, const Values& all_sums) {
    b_.store(peaks_, thread_, state.peak);
    b_.store(totals_, thread_, state.total);
    for_slabs(all_sums, [&](Value first_column, std::span<Value> sums) {
      for (int run = 0; const Value sum : sums) b_.store(results_[0], own_index(run++), sum, lanes_);
      b_.barrier();
      const Value x = b_.remainder(thread_, shape_.side), column = b_.add(first_column, x);
      const Value is_column = writer_.is_within(column, attention_.width, shape_.side, Role::Count);
      const Value first = b_.quotient(thread_, shape_.side);
      b_.repeat(first, writer_.integer(shape_.rows), shape_.threads / shape_.side, [&](Value y) {
        const Value row = b_.add(first_row_, y);
        b_.when(b_.both(is_column, row_exists(row)), [&] {
          const Partial whole{{b_.load(peaks_, y), of_row(Op::Add, totals_, y)},
                              b_.load(results_[0], result_index(y, x))};
          if (splits_ == 1) return finish_element(writer_, attention_, batch_, row, column, whole);
          const Value record = split_record(writer_, attention_, batch_, row, split_count_, split_);
          split_partials(writer_, attention_, splits_, true).store(b_, record, column, whole);
        });
      });
      b_.barrier();
    });
  }

  const Attention& attention_;
  const BlockShape& shape_;
  KernelWriter writer_;
  kir::Builder& b_ = writer_.builder();
  std::unique_ptr<Blocks> blocks_ = Blocks::make(writer_, shape_);
  std::int64_t row_blocks_ = ir::ceil_div(attention_.rows, shape_.rows);
  std::int64_t splits_ = choose_splits(writer_.problem(), attention_, shape_.rows, shape_.side,
                                       resident_workgroups* writer_.problem().target.processors);
  Value split_count_ = splits_ > 1 ? writer_.own_size(splits_) : writer_.integer(1);
  Value split_ = b_.remainder(writer_.workgroup_id(), split_count_);  // which take turns at the blocks of keys
  int slabs_ = static_cast<int>(ir::ceil_div(head_room(writer_.problem(), attention_.width), shape_.side));
  int lanes_ = shape_.lanes(shape_.sum_type), runs_ = shape_.rows * shape_.side / shape_.threads / lanes_;
  Value zero_ = writer_.integer(0), side_ = writer_.integer(shape_.side), thread_ = writer_.thread_id();
  // This thread's part of every result.
  Value place_ = b_.remainder(thread_, shape_.rows);
  Value first_column_ = b_.mul(b_.quotient(thread_, shape_.rows), runs_* lanes_);
  Value batch_, first_row_;
  kir::Memory left_ = b_.add_workgroup_array(shape_.factor_type, shape_.left_size());
  kir::Memory right_ = b_.add_workgroup_array(shape_.factor_type, shape_.right_size());
  kir::Memory peaks_ = b_.add_workgroup_array(attention_.sum_type, shape_.threads);
  kir::Memory totals_ = b_.add_workgroup_array(attention_.sum_type, shape_.threads);
  std::vector<kir::Memory> results_;  // for each score
  BlockTile weights_{left_, true, false};
};

}  // namespace

Candidates tiled_attention(const Problem& problem, const Attention& attention) {
  Candidates candidates;
  for (const BlockShape& shape : block_shapes(problem, attention))
    candidates.emplace_back(
        [&problem, &attention, shape] { return TiledAttention(problem, attention, shape).write(); });
  return candidates;
}

}  // namespace ingot::codegen::gpu
