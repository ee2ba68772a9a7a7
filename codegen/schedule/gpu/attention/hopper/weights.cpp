#include "codegen/schedule/gpu/attention/hopper/weights.hpp"
#include "codegen/kir/folds.hpp"

#include "codegen/schedule/gpu/attention/hopper/blocking.hpp"
#include "codegen/schedule/gpu/attention/hopper/exponents.hpp"
#include "codegen/schedule/gpu/product/hopper/warpgroup.hpp"
#include "codegen/schedule/gpu/product/staging.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

using ir::Op;
using kir::Value;
using kir::Values;

std::size_t half_of(std::size_t lane) { return lane / 2 % 2; }

Value row_in(KernelWriter& writer, const ScoreBlock& block, std::size_t half) {
  kir::Builder& b = writer.builder();
  return b.add(b.add(block.row, first_row_of_thread(writer)), row_of_lane(2 * static_cast<int>(half)));
}

// In a few chains, so that each step need not wait for the last.
Value fold(kir::Builder& b, Op op, const Values& all, std::size_t half, Value first) {
  constexpr std::size_t chains = 2;
  Values partial{first};
  for (std::size_t lane = 0, count = 1; lane < all.size(); ++lane) {
    if (half_of(lane) != half) continue;
    const std::size_t chain = count++ % chains;
    if (chain == partial.size()) {
      partial.push_back(all[lane]);
    } else {
      partial[chain] = b.apply(op, {partial[chain], all[lane]});
    }
  }
  return b.apply(op, {partial[0], partial[1]});
}

Value across_row(kir::Builder& b, Op op, Value value) { return fold_threads(b, op, value, threads_in_a_row); }

// A rider's weights are a factor of the others, and so already there.
Values weigh_all(KernelWriter& writer, const Attention& attention, Evaluator& evaluator, const Position& at,
                 const Values& scores) {
  const Value weights = Exponents(writer, attention).weigh(evaluator, at, scores);
  if (attention.rider == nullptr) return {weights};
  const Value score =
      attention.rider->parts.scores.front() == attention.parts.scores.front() ? scores.front() : scores.back();
  return {weights, attention.rider->weigh(writer, evaluator, at, {score})};
}

// For each result, a scalar for each lane of the sums. A row past the end repeats the last one's operands.
Values evaluate_block(KernelWriter& writer, const Attention& attention, const Scored& scored) {
  kir::Builder& b = writer.builder();
  const ScoreBlock& block = scored.block;
  const int lanes = lanes_dividing(attention.keys, 2);
  const ir::Index batch = writer.variable(block.batch, attention.batches);
  std::array<ir::Index, 2> rows;
  for (std::size_t half = 0; half < rows.size(); ++half) {
    const Value last = b.add(writer.size(attention.rows, Role::Rows), -1);
    rows[half] = writer.variable(b.apply(Op::Min, {row_in(writer, block, half), last}), attention.rows);
  }
  const Value first_run = b.quotient(b.add(block.key, first_column_of_thread(writer)), lanes);
  return with_masks(writer, least_masked(attention), block, [&](Evaluator& evaluator, bool is_ragged) {
    Values results(results_of(attention).size() * block.keys / 2);
    std::map<int, Position> columns;
    for (int lane = 0; lane < block.keys / 2; lane += lanes) {
      const auto [column, is_new] = columns.try_emplace(column_of_lane(lane));
      if (is_new) {
        const Value run = b.add(first_run, column->first / lanes);
        const Value exists =
            is_ragged ? b.less(b.mul(run, lanes), writer.size(attention.keys, Role::Columns)) : Value{};
        column->second = {writer.aligned_run(run, lanes, attention.keys), {exists}};
      }
      const auto& [key, mask] = column->second;
      Values scores;
      for (const Value sum : scored.sums) scores.push_back(b.extract(sum, lane, lanes));
      const Position at{attention.score_index(writer.indices(), batch, rows[half_of(lane)], key), mask};
      if (is_new)
        scored.vectors.bind(evaluator, at.index, scored.stage, b.add(first_column_of_thread(writer), column->first));
      for (int first = lane; Value weights : weigh_all(writer, attention, evaluator, at, scores)) {
        if (mask.any) weights = b.select(mask.any, weights, attention.nothing(b));
        for (int i = 0; i < lanes; ++i) results[first + i] = b.extract(weights, i);
        first += block.keys / 2;
      }
    }
    return results;
  });
}

}  // namespace

Weighed weigh_block(KernelWriter& writer, const Attention& attention, const Scored& scored, const RowStates& before) {
  kir::Builder& b = writer.builder();
  Values weights = evaluate_block(writer, attention, scored);
  Weighed result{{}, before, {}};
  if (attention.has_softmax()) {
    Exponents exponents(writer, attention);
    std::array<Value, 2> shifts;
    for (std::size_t half = 0; half < shifts.size(); ++half) {
      result.states[half].peak = across_row(b, Op::Max, fold(b, Op::Max, weights, half, before[half].peak));
      shifts[half] = exponents.shift(result.states[half].peak);
      result.decays[half] = exponents.exponential(exponents.shift(before[half].peak), shifts[half]);
    }
    for (std::size_t lane = 0; lane < weights.size(); ++lane)
      weights[lane] = exponents.exponential(weights[lane], shifts[half_of(lane)]);
    for (std::size_t half = 0; half < shifts.size(); ++half) {
      result.states[half].total = fold(b, Op::Add, weights, half, b.mul(before[half].total, result.decays[half]));
    }
  }
  const int lanes_in_a_line = line_length(attention.values) / 2;
  for (auto first = weights.begin(); first != weights.end(); first += lanes_in_a_line) {
    result.weights.push_back(b.pack({first, first + lanes_in_a_line}));
  }
  return result;
}

Values decayed(kir::Builder& b, const Values& sums, const Weighed& weighed) {
  if (!weighed.decays[0]) return sums;
  Values factors;
  while (std::ssize(factors) < b.type(sums.front()).lanes) factors.push_back(weighed.decays[half_of(factors.size())]);
  return {b.mul(sums.front(), b.pack(factors))};
}

void finish_rows(KernelWriter& writer, const Attention& attention, const ScoreBlock& block, Value sums,
                 const RowStates& states) {
  kir::Builder& b = writer.builder();
  const int lanes = lanes_dividing(attention.width, 2), padded_width = 2 * b.type(sums).lanes;
  const ir::Index batch = writer.variable(block.batch, attention.batches);
  const Value first_run = b.quotient(first_column_of_thread(writer), lanes);
  for (std::size_t half = 0; half < states.size(); ++half) {
    const RowState state{Exponents(writer, attention).natural(states[half].peak),
                         attention.has_softmax() ? across_row(b, Op::Add, states[half].total) : Value{}};
    const Value row = row_in(writer, block, half);
    b.when(b.less(row, writer.size(attention.rows, Role::Rows)), [&] {
      const ir::Index in_batch = writer.variable(row, attention.rows);
      std::vector<Position> positions;
      Values own;
      for (int lane = 0; lane < padded_width / 2; lane += lanes) {
        if (half_of(lane) != half) continue;
        const Value run = b.add(first_run, column_of_lane(lane) / lanes);
        const ir::Index at = attention.values.result_index(writer.indices(), batch, in_batch,
                                                           writer.aligned_run(run, lanes, attention.width));
        positions.push_back({at, {writer.is_within(b.mul(run, lanes), attention.width, padded_width, Role::Extent)}});
        own.push_back(b.extract(sums, lane, lanes));
      }
      Evaluator evaluator(writer);
      const Position whole_row{writer.indices().multiply_add(batch, attention.rows, in_batch)};
      attention.finish(writer, evaluator, whole_row, state, positions, own);
      b.when(b.equal(first_run, 0), [&] { attention.store_row(writer, evaluator, whole_row, state); });
    });
  }
}

}  // namespace ingot::codegen::gpu::hopper
