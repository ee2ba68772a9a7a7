#include "codegen/schedule/gpu/attention/hopper/rows.hpp"

#include "codegen/kir/folds.hpp"
#include "codegen/schedule/gpu/attention/hopper/exponents.hpp"
#include "codegen/schedule/gpu/product/hopper/warpgroup.hpp"
#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

using kir::Value;
using kir::Values;

/// A thread's part of one row, as runs of neighbouring columns.
struct Runs {
  Values sums;
  Value first;  ///< the first one's number in the row
  std::vector<int> distances;
};

Runs runs_in_place(KernelWriter& writer, Value sums, std::size_t half, int lanes) {
  kir::Builder& b = writer.builder();
  Runs runs{{}, b.quotient(first_column_of_thread(writer), lanes), {}};
  for (int lane = 0; lane < b.type(sums).lanes; lane += lanes) {
    if (half_of(lane) != half) continue;
    runs.sums.push_back(b.extract(sums, lane, lanes));
    runs.distances.push_back(column_of_lane(lane) / lanes);
  }
  return runs;
}

// Neighbours swap every other pair of columns, so that a row's four threads store whole sectors of 32 bytes.
Runs runs_of_four(KernelWriter& writer, Value sums, std::size_t half) {
  kir::Builder& b = writer.builder();
  const Runs pairs = runs_in_place(writer, sums, half, 2);
  const Value place = b.remainder(pairs.first, 2), is_even = b.equal(place, 0);
  Runs runs{{}, b.add(b.mul(place, 2), b.quotient(pairs.first, 2)), {}};
  for (std::size_t i = 0; i < pairs.sums.size(); i += 2) {
    const Value early = pairs.sums[i], late = pairs.sums[i + 1];
    const Value given = b.shuffle_xor(b.select(is_even, late, early), 1);
    const Value low = b.select(is_even, early, given), high = b.select(is_even, given, late);
    runs.sums.push_back(b.pack({b.extract(low, 0), b.extract(low, 1), b.extract(high, 0), b.extract(high, 1)}));
    runs.distances.push_back(pairs.distances[i] / 2);
  }
  return runs;
}

Runs runs_of(KernelWriter& writer, Value sums, std::size_t half, int lanes) {
  return lanes == 4 ? runs_of_four(writer, sums, half) : runs_in_place(writer, sums, half, lanes);
}

/// Empty without a softmax.
RowState state_of_row(KernelWriter& writer, const Attention& attention, const RowState& own) {
  if (!attention.has_softmax()) return {};
  return {Exponents(writer, attention).natural(own.peak), across_row(writer.builder(), ir::Op::Add, own.total)};
}

}  // namespace

Values Rows::after(Values values) const {
  for (const RowState& state : states) values.insert(values.end(), {state.peak, state.total});
  values.insert(values.end(), sums.begin(), sums.end());
  return values;
}

Rows Rows::taken_from(Values& values) const {
  const auto own = values.end() - std::ssize(after({}));
  Rows rows{{{{own[0], own[1]}, {own[2], own[3]}}}, {own + 4, values.end()}};
  values.erase(own, values.end());
  return rows;
}

Value row_in(KernelWriter& writer, const ScoreBlock& block, std::size_t half) {
  kir::Builder& b = writer.builder();
  return b.add(b.add(block.row, first_row_of_thread(writer)), row_of_lane(2 * static_cast<int>(half)));
}

Value across_row(kir::Builder& b, ir::Op op, Value value) { return fold_threads(b, op, value, threads_in_a_row); }

void finish_rows(KernelWriter& writer, const Attention& attention, const ScoreBlock& block, Value sums,
                 const std::array<RowState, 2>& states) {
  kir::Builder& b = writer.builder();
  const int lanes = lanes_dividing(attention.width, 4), padded_width = 2 * b.type(sums).lanes;
  const ir::Index batch = writer.variable(block.batch, attention.batches);
  for (std::size_t half = 0; half < states.size(); ++half) {
    const RowState state = state_of_row(writer, attention, states[half]);
    const Runs runs = runs_of(writer, sums, half, lanes);
    const Value row = row_in(writer, block, half);
    b.when(b.less(row, writer.size(attention.rows, Role::Rows)), [&] {
      const ir::Index in_batch = writer.variable(row, attention.rows);
      std::vector<Position> positions;
      for (const int distance : runs.distances) {
        const Value run = b.add(runs.first, distance);
        const ir::Index at = attention.values.result_index(writer.indices(), batch, in_batch,
                                                           writer.aligned_run(run, lanes, attention.width));
        positions.push_back({at, {writer.is_within(b.mul(run, lanes), attention.width, padded_width, Role::Extent)}});
      }
      Evaluator evaluator(writer);
      const Position whole_row{writer.indices().multiply_add(batch, attention.rows, in_batch)};
      attention.finish(writer, evaluator, whole_row, state, positions, runs.sums);
      b.when(b.equal(runs.first, 0), [&] { attention.store_row(writer, evaluator, whole_row, state); });
    });
  }
}

void keep_scores(KernelWriter& writer, const Attention& attention, const ScoreBlock& block, Value scores) {
  kir::Builder& b = writer.builder();
  const int lanes = lanes_dividing(attention.keys, 4);
  const ir::Index batch = writer.variable(block.batch, attention.batches);
  for (std::size_t half = 0; half < 2; ++half) {
    const Runs runs = runs_of(writer, scores, half, lanes);
    const Value row = row_in(writer, block, half), is_row = b.less(row, writer.size(attention.rows, Role::Rows));
    for (std::size_t i = 0; i < runs.sums.size(); ++i) {
      const Value run = b.add(b.add(b.quotient(block.key, lanes), runs.first), runs.distances[i]);
      const ir::Index at = attention.score_index(writer.indices(), batch, writer.variable(row, attention.rows),
                                                 writer.aligned_run(run, lanes, attention.keys));
      const Value is_key = writer.is_within(b.mul(run, lanes), attention.keys, block.keys, Role::Columns);
      writer.store(writer.buffer(attention.parts.kept), {at, {b.both(is_row, is_key)}}, runs.sums[i]);
    }
  }
}

void store_partial_rows(KernelWriter& writer, const Attention& attention, const ScoreBlock& block, Value sums,
                        const std::array<RowState, 2>& states, const Partials& partials, Value splits, Value split) {
  kir::Builder& b = writer.builder();
  const int lanes = lanes_dividing(attention.width, 2), padded_width = 2 * b.type(sums).lanes;
  for (std::size_t half = 0; half < states.size(); ++half) {
    const RowState state = state_of_row(writer, attention, states[half]);
    const Runs runs = runs_in_place(writer, sums, half, lanes);
    const Value row = row_in(writer, block, half);
    b.when(b.less(row, writer.size(attention.rows, Role::Rows)), [&] {
      const Value record = split_record(writer, attention, block.batch, row, splits, split);
      for (std::size_t i = 0; i < runs.sums.size(); ++i) {
        const Value column = b.mul(b.add(runs.first, runs.distances[i]), lanes);
        b.store(partials.memory, partials.index(b, record, column), runs.sums[i], lanes,
                writer.is_within(column, attention.width, padded_width, Role::Extent));
      }
      partials.store_state(b, record, state, b.equal(runs.first, 0));
    });
  }
}

}  // namespace ingot::codegen::gpu::hopper
