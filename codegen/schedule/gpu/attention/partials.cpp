#include "codegen/schedule/gpu/attention/partials.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ingot::codegen::gpu {
namespace {

using ir::Op;
using kir::Value;

// A large merge would wait for its many workgroups to start.
constexpr int few_merging_threads = 64, many_merging_threads = 256;
// The merge takes as long as its rounds of loads, one after another.
constexpr std::int64_t most_splits_at_once = 32;

bool are_merged_at_once(const Problem& problem, std::int64_t splits) {
  return problem.is_exact() && splits <= most_splits_at_once;
}

std::int64_t scratch_size(const Attention& attention, std::int64_t splits) {
  return attention.batches * attention.rows * splits * (attention.width + Partials::state_size);
}

Partial merge_all(kir::Builder& b, const Attention& attention, std::span<const Partial> parts) {
  const Value zero = b.real(attention.sum_type, 0);
  Partial whole{{parts.front().state.peak, zero}, zero};
  if (!attention.has_softmax()) {
    for (const Partial& part : parts) whole.sum = b.add(whole.sum, part.sum);
    return whole;
  }
  for (const Partial& part : parts.subspan(1)) whole.state.peak = b.apply(Op::Max, {whole.state.peak, part.state.peak});
  for (const Partial& part : parts) {
    const Value scale = fading(b, attention, part.state.peak, whole.state.peak);
    whole.state.total = b.apply(Op::Fma, {part.state.total, scale, whole.state.total});
    whole.sum = b.apply(Op::Fma, {part.sum, scale, whole.sum});
  }
  return whole;
}

}  // namespace

void Partials::store_state(kir::Builder& b, Value record, const RowState& state, Value is_writer) const {
  if (!state.peak) return;
  b.store(memory, index(b, record, width), state.peak, 1, is_writer);
  b.store(memory, b.add(index(b, record, width), 1), state.total, 1, is_writer);
}

void Partials::store(kir::Builder& b, Value record, Value column, const Partial& partial) const {
  b.store(memory, index(b, record, column), partial.sum);
  store_state(b, record, partial.state, b.equal(column, 0));
}

Partial Partials::load(kir::Builder& b, const Attention& attention, Value record, Value column, Value rank) const {
  const auto at = [&](Value place) {
    return rank ? b.cluster_load(memory, index(b, record, place), b.cast(rank, DType::I32))
                : b.load(memory, index(b, record, place));
  };
  return {attention.has_softmax() ? RowState{at(width), at(b.add(width, 1))} : RowState{}, at(column)};
}

Value fading(kir::Builder& b, const Attention& attention, Value earlier, Value peak) {
  const Value earlier_shift = attention.shift(b, earlier);
  return attention.exponential(b, earlier_shift, attention.shift(b, peak));
}

Partial merge(KernelWriter& writer, const Attention& attention, Value count, int at_once,
              const std::function<Partial(Value)>& part) {
  kir::Builder& b = writer.builder();
  const RowState start = attention.first_state(b);
  const auto add_parts = [&](Value first, const kir::Values& so_far) -> kir::Values {
    std::vector<Partial> parts{{{so_far[0], so_far[1]}, so_far[2]}};
    for (int i = 0; i < at_once; ++i) parts.push_back(part(b.add(first, i)));
    const Partial whole = merge_all(b, attention, parts);
    return {whole.state.peak, whole.state.total, whole.sum};
  };
  const kir::Values initial{start.peak, start.total, b.real(attention.sum_type, 0)};
  const Value zero = writer.integer(0);
  const kir::Values whole = b.loop(zero, count, writer.integer(at_once), initial, add_parts);
  return {attention.has_softmax() ? RowState{whole[0], whole[1]} : RowState{}, whole[2]};
}

void finish_element(KernelWriter& writer, const Attention& attention, Value batch, Value row, Value column,
                    const Partial& whole) {
  kir::Builder& b = writer.builder();
  const ir::Index batch_index = writer.variable(batch, attention.batches);
  const ir::Index row_index = writer.variable(row, attention.rows);
  const Position whole_row{writer.indices().multiply_add(batch_index, attention.rows, row_index)};
  const Position at{attention.values.result_index(writer.indices(), batch_index, row_index,
                                                  writer.variable(column, attention.width))};
  Evaluator evaluator(writer);
  attention.finish(writer, evaluator, whole_row, whole.state, {&at, 1}, {&whole.sum, 1});
  b.when(b.equal(column, 0), [&] { attention.store_row(writer, evaluator, whole_row, whole.state); });
}

std::int64_t choose_splits(const Problem& problem, const Attention& attention, int tile_rows, int block_keys,
                           std::int64_t resident_tiles) {
  constexpr std::int64_t max_splits = 64;
  constexpr std::int64_t starting = 256, merging = 512, records_per_key = 20;  // by the time that one key takes
  const std::int64_t tiles = attention.batches * ir::ceil_div(attention.rows, tile_rows);
  // A mask may leave several tiles of one batch far less to do than is reckoned here.
  const std::int64_t most_tiles = attention.rows > tile_rows ? resident_tiles / 2 : 2 * resident_tiles;
  if (attention.keys < min_split_keys || tiles > most_tiles) return 1;
  const auto time = [&](std::int64_t splits) {
    const std::int64_t keys = ir::round_up(ir::ceil_div(attention.keys, splits), block_keys);
    const std::int64_t merge = merging + attention.batches * attention.rows * splits / records_per_key;
    return ir::ceil_div(tiles * splits, resident_tiles) * (starting + keys) + (splits > 1 ? merge : 0);
  };
  std::int64_t best = 1;
  for (std::int64_t splits = 2; splits <= max_splits; ++splits) {
    const bool can_merge = splits % splits_at_once == 0 || are_merged_at_once(problem, splits);
    if (can_merge && 10 * time(splits) < 9 * time(best)) best = splits;
  }
  return best;
}

Partials split_partials(KernelWriter& writer, const Attention& attention, std::int64_t splits, bool written,
                        int number) {
  return {writer.scratch(number, attention.sum_type, scratch_size(attention, splits), written),
          writer.size(attention.width, Role::Count)};
}

Value split_record(KernelWriter& writer, const Attention& attention, Value batch, Value row, Value splits,
                   Value split) {
  kir::Builder& b = writer.builder();
  return b.add(b.mul(b.add(b.mul(batch, writer.size(attention.rows, Role::Rows)), row), splits), split);
}

void merge_splits(const Problem& problem, const Attention& attention, std::int64_t splits, Schedule& schedule) {
  const bool is_large =
      problem.is_exact() && attention.values.size() >= many_merging_threads * 4 * problem.target.processors;
  const int merging_threads =
      is_large ? std::min(many_merging_threads, problem.target.max_workgroup_size) : few_merging_threads;
  KernelWriter writer(problem, "merge", merging_threads);
  kir::Builder& b = writer.builder();
  const Partials partials =
      split_partials(writer, attention, splits, false, static_cast<int>(schedule.scratch_bytes.size()));
  const Value count = writer.own_size(splits), rows = writer.own_size(attention.rows);
  const int at_once = are_merged_at_once(problem, splits) ? static_cast<int>(splits) : splits_at_once;
  const Value element = b.add(b.mul(writer.workgroup_id(), merging_threads), writer.thread_id());
  b.when(writer.is_within(element, attention.values.size(), merging_threads, Role::Rows), [&] {
    const Value row = b.quotient(element, partials.width), column = b.remainder(element, partials.width);
    const Partial whole = merge(writer, attention, count, at_once, [&](Value split) {
      return partials.load(b, attention, b.add(b.mul(row, count), split), column);
    });
    const Value batch = b.quotient(row, rows);
    finish_element(writer, attention, batch, b.remainder(row, rows), column, whole);
  });
  if (schedule.scratch_bytes.empty()) schedule.description += fmt::format(", merged from {} splits", splits);
  schedule.launches.push_back(writer.finish(ir::ceil_div(attention.values.size(), merging_threads)));
  schedule.scratch_bytes.push_back(scratch_size(attention, splits) * ir::size_of(attention.sum_type));
}

}  // namespace ingot::codegen::gpu
