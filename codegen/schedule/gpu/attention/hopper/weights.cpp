#include "codegen/schedule/gpu/attention/hopper/weights.hpp"

#include <limits>

#include "codegen/schedule/gpu/attention/hopper/blocking.hpp"
#include "codegen/schedule/gpu/attention/hopper/exponents.hpp"
#include "codegen/schedule/gpu/product/hopper/warpgroup.hpp"
#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

using ir::Op;
using kir::Value;
using kir::Values;

// An old shift is kept while a thread's weights of a block add up to less than this, which F16 holds.
constexpr double largest_total = 0x1p14;
// Below this, rounding a shift changes a weight by less than rounding that to F16 does.
constexpr double largest_kept_shift = 0x1p12;

// In two chains, so that each step need not wait for the last. `first` may be absent.
Value fold(kir::Builder& b, Op op, const Values& all, std::size_t half, Value first) {
  std::array<Value, 2> chains{first, {}};
  for (std::size_t lane = 0; lane < all.size(); ++lane) {
    Value& chain = chains[lane % 2];
    if (half_of(lane) == half) chain = chain ? b.apply(op, {chain, all[lane]}) : all[lane];
  }
  return b.apply(op, chains);
}

class Weigher {
 public:
  Weigher(KernelWriter& writer, const Attention& attention, const Scored& scored, const Rows& before)
      : writer_(writer), attention_(attention), scored_(scored), before_(before) {}

  Weighed exactly() {
    const Values weights =
        with_masks(writer_, least_masked(attention_), scored_.block, std::bind_front(&Weigher::evaluate_weights, this));
    return attention_.has_softmax() ? under_new_peaks(weights) : Weighed{before_, rounded(weights)};
  }

  // This spares a block its maxima and the sums their rescaling, which are half of the instructions.
  Weighed keeping_shifts() {
    BlockMasks masks(writer_, attention_, scored_.block);
    Value may_keep = masks.is_clear;
    for (const RowState& state : before_.states)
      may_keep = b_.both(may_keep, b_.less(b_.apply(Op::Abs, {state.peak}), real(largest_kept_shift)));
    Values tried = b_.choose(may_keep, [&] { return under_old_peaks(masks.carefree); }, [&] { return failure(); });

    Weighed kept{before_, {tried.begin() + 2, tried.end()}};
    Value fits;
    for (std::size_t half = 0; RowState& state : kept.rows.states) {
      fits = b_.both(fits, b_.less(tried[half], real(largest_total)));
      state.total = b_.add(state.total, tried[half++]);
    }
    const auto redo = [&] {
      const Weighed redone = under_new_peaks(evaluate_weights(masks.careful, masks.is_ragged));
      return redone.rows.after(redone.weights);
    };
    Values chosen =
        b_.choose(any_in_warp(b_, b_.apply(Op::Not, {fits})), redo, [&] { return kept.rows.after(kept.weights); });
    return {before_.taken_from(chosen), chosen};
  }

 private:
  /// Gives runs of elements from the scores of a position in one of the rows.
  using Formula = std::function<Values(const Position&, const Values& scores, std::size_t half)>;

  Value real(double x) { return b_.real(DType::F32, x); }
  int lanes_in_a_line() const { return line_length(attention_.values) / 2; }

  // For each of the formula's runs, a scalar for each lane of the sums. A row past the end repeats the last one's
  // operands.
  Values evaluate(Evaluator& evaluator, bool is_ragged, const Formula& formula) {
    const ScoreBlock& block = scored_.block;
    const int lanes = lanes_dividing(attention_.keys, 2);
    const ir::Index batch = writer_.variable(block.batch, attention_.batches);
    std::array<ir::Index, 2> rows;
    for (std::size_t half = 0; half < rows.size(); ++half) {
      const Value last = b_.add(writer_.size(attention_.rows, Role::Rows), -1);
      rows[half] = writer_.variable(b_.apply(Op::Min, {row_in(writer_, block, half), last}), attention_.rows);
    }
    const Value first_row = b_.add(scored_.top, first_row_of_thread(writer_));
    const Value first_column = first_column_of_thread(writer_);
    const Value first_run = b_.quotient(b_.add(block.key, first_column), lanes);
    Values results;
    std::map<int, Position> columns;
    for (int lane = 0; lane < block.keys / 2; lane += lanes) {
      const auto [column, is_new] = columns.try_emplace(column_of_lane(lane));
      if (is_new) {
        const Value run = b_.add(first_run, column->first / lanes);
        const Value exists =
            is_ragged ? b_.less(b_.mul(run, lanes), writer_.size(attention_.keys, Role::Columns)) : Value{};
        column->second = {writer_.aligned_run(run, lanes, attention_.keys), {exists}};
      }
      const auto& [key, mask] = column->second;
      Values scores;
      for (const Value sum : scored_.sums) scores.push_back(b_.extract(sum, lane, lanes));
      const Position at{attention_.score_index(writer_.indices(), batch, rows[half_of(lane)], key), mask};
      if (is_new) scored_.vectors.bind(evaluator, at.index, scored_.stage, b_.add(first_column, column->first));
      scored_.tiles.bind(evaluator, at.index, scored_.stage, b_.add(first_row, row_of_lane(lane)),
                         b_.add(first_column, column->first));
      const Values runs = formula(at, scores, half_of(lane));
      results.resize(runs.size() * block.keys / 2);
      for (int first = lane; Value run : runs) {
        run = b_.splat(run, lanes);
        for (int i = 0; i < lanes; ++i) results[first + i] = b_.extract(run, i);
        first += block.keys / 2;
      }
    }
    return results;
  }

  // With a softmax, logits. A rider's weights are a factor of the others, and so already there.
  Values evaluate_weights(Evaluator& evaluator, bool is_ragged) {
    Values all = evaluate(evaluator, is_ragged, [&](const Position& at, const Values& scores, std::size_t /*half*/) {
      Values weights{exponents_.weigh(evaluator, at, scores)};
      if (const Attention* rider = attention_.rider) {
        const bool is_first = rider->parts.scores.front() == attention_.parts.scores.front();
        weights.push_back(rider->weigh(writer_, evaluator, at, {is_first ? scores.front() : scores.back()}));
      }
      for (Value& run : weights) {
        if (at.mask.any) run = b_.select(at.mask.any, run, b_.cast(attention_.nothing(b_), b_.type(run).dtype));
      }
      if (attention_.keeps_scores()) weights.push_back(attention_.kept_at(writer_, evaluator, at));
      return weights;
    });
    if (attention_.keeps_scores()) {
      keep_scores(writer_, attention_, scored_.block, b_.pack({all.begin() + scored_.block.keys / 2, all.end()}));
      all.resize(scored_.block.keys / 2);
    }
    return all;
  }

  Values gated(Values weights, bool is_ragged) {
    if (!attention_.has_gates()) return weights;
    Evaluator evaluator(writer_);
    const Values gates = evaluate(evaluator, is_ragged, [&](const Position& at, const Values&, std::size_t) {
      return Values{attention_.gate(writer_, evaluator, at)};
    });
    for (std::size_t lane = 0; lane < weights.size(); ++lane) weights[lane] = b_.mul(weights[lane], gates[lane]);
    return weights;
  }

  Values rounded(const Values& weights) {
    Values lines;
    for (auto first = weights.begin(); first != weights.end(); first += lanes_in_a_line())
      lines.push_back(b_.cast(b_.pack({first, first + lanes_in_a_line()}), attention_.values.factor_type));
    return lines;
  }

  Weighed under_new_peaks(Values weights) {
    Rows rows = before_;
    std::array<Value, 2> shifts, decays;
    for (std::size_t half = 0; RowState& state : rows.states) {
      const Value old_shift = exponents_.shift(state.peak);
      state.peak = across_row(b_, Op::Max, fold(b_, Op::Max, weights, half, state.peak));
      shifts[half] = exponents_.shift(state.peak);
      decays[half] = exponents_.exponential(old_shift, shifts[half]);
      ++half;
    }
    for (std::size_t lane = 0; lane < weights.size(); ++lane)
      weights[lane] = exponents_.exponential(weights[lane], shifts[half_of(lane)]);
    for (std::size_t half = 0; half < decays.size(); ++half)
      rows.states[half].total = fold(b_, Op::Add, weights, half, b_.mul(rows.states[half].total, decays[half]));
    Values factors;
    while (std::ssize(factors) < b_.type(rows.sums[0]).lanes) factors.push_back(decays[half_of(factors.size())]);
    rows.sums = {b_.mul(rows.sums[0], b_.pack(factors))};
    return {rows, rounded(gated(weights, !writer_.problem().divides(scored_.block.keys, attention_.keys)))};
  }

  /// The block's two totals, and then its lines of weights.
  Values under_old_peaks(Evaluator& evaluator) {
    const Values weights = evaluate(evaluator, false, [&](const Position& at, const Values& scores, std::size_t half) {
      return Values{exponents_.exponential(evaluator, at, scores, exponents_.shift(before_.states[half].peak))};
    });
    Values all = rounded(gated(weights, false));
    all.insert(all.begin(), {fold(b_, Op::Add, weights, 0, {}), fold(b_, Op::Add, weights, 1, {})});
    return all;
  }

  /// What stands for those where they are not tried.
  Values failure() {
    Values all = rounded(Values(scored_.block.keys / 2, real(0)));
    all.insert(all.begin(), 2, real(std::numeric_limits<double>::infinity()));
    return all;
  }

  KernelWriter& writer_;
  kir::Builder& b_ = writer_.builder();
  const Attention& attention_;
  const Scored& scored_;
  const Rows& before_;
  Exponents exponents_{writer_, attention_};
};

}  // namespace

Weighed weigh_block(KernelWriter& writer, const Attention& attention, const Scored& scored, const Rows& before,
                    bool keeps_shifts) {
  Weigher weigher(writer, attention, scored, before);
  return keeps_shifts ? weigher.keeping_shifts() : weigher.exactly();
}

}  // namespace ingot::codegen::gpu::hopper
