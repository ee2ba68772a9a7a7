#include <algorithm>
#include <bit>

#include "codegen/schedule/cpu/attention/schedules.hpp"

namespace ingot::codegen {
namespace cpu {

AttentionWork::AttentionWork(const Problem& given, const Attention& its_attention)
    : problem(given), attention(its_attention), values(given, its_attention.values) {
  for (const Product& score : attention.scores) scores.emplace_back(problem, score);
}

std::int64_t AttentionWork::room_for(std::int64_t width) const {
  constexpr std::uint64_t narrowest_class = 64;
  const auto its_class = static_cast<std::int64_t>(std::bit_ceil(std::max<std::uint64_t>(width, narrowest_class)));
  return ir::round_up(problem.is_exact() ? width : its_class, values.granule());
}

std::int64_t AttentionWork::tasks() const {
  double instructions = values.instructions();
  for (const Work& score : scores) instructions += score.instructions();
  return tasks_for(problem, instructions);
}

void AttentionWork::finish_row(KernelWriter& writer, ir::Index batch, kir::Value row, const RowState& state,
                               kir::Memory sums, kir::Value start) const {
  kir::Builder& b = writer.builder();
  const ir::Index row_index = writer.variable(row, attention.rows);
  const Position whole_row{writer.indices().multiply_add(batch, attention.rows, row_index)};
  const Walk walk = plain_walk(problem, attention.width, values.lanes, values.granule());
  walk.visit(writer, whole(writer, attention.width), [&](const Stretch& stretch) {
    const Position at{attention.values.result_index(writer.indices(), batch, row_index, stretch.along), stretch.mask};
    const kir::Value sum = b.load(sums, b.add(start, stretch.offset), walk.runs.lanes);
    Evaluator evaluator(writer);
    attention.finish(writer, evaluator, whole_row, state, {&at, 1}, {&sum, 1});
  });
  Evaluator evaluator(writer);
  attention.store_row(writer, evaluator, whole_row, state);
}

}  // namespace cpu

Schedule schedule_attention_on_cpu(const Problem& problem, const Attention& attention) {
  const cpu::AttentionWork work(problem, attention);
  const bool has_few_rows = attention.rows <= std::min<std::int64_t>(cpu::most_decoded_rows, work.values.lanes);
  return has_few_rows ? cpu::schedule_decoding(work) : cpu::schedule_tiled_attention(work);
}

}  // namespace ingot::codegen
