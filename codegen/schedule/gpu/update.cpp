#include "codegen/schedule/update.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "codegen/schedule/gpu/schedules.hpp"
#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Value;

constexpr int threads = 256;
// A store waits for two loads, so a thread of a large update starts several at once.
constexpr int elements_per_thread = 4;
constexpr std::int64_t min_busy_elements = 2048;  // for each processor
// Atomics on one line of memory take turns. So where many values meet in few places, as in a histogram, workgroups add
// to copies of the result. These stay in the cache, and are few beside the values.
constexpr std::int64_t max_copies = 1024, max_bytes_of_copies = std::int64_t{4} << 20, values_per_copied_element = 8;
constexpr std::int64_t copies_per_thread = 8;

/// A power of two. 1 is the result itself.
std::int64_t count_copies(const Problem& problem) {
  const ir::Node& update = anchor_of(problem);
  const std::int64_t most = std::min({max_copies, max_bytes_of_copies / update.bytes(),
                                      operand_lines(problem).size() / values_per_copied_element / update.size()});
  if (update.op != ir::Op::ScatterAdd || most < copies_per_thread) return 1;
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(most)));
}

/// Each thread takes one element of a few copies: `visit` gets the place in the result, and those in the copies.
Launch over_copies(const Problem& problem, std::string_view name, std::int64_t copies,
                   const std::function<void(KernelWriter&, Value, const kir::Values&)>& visit) {
  const std::int64_t size = copy_pitch(problem), count = size * copies / copies_per_thread;
  KernelWriter writer(problem, name, threads);
  kir::Builder& b = writer.builder();
  const Value thread = b.add(b.mul(writer.workgroup_id(), threads), writer.thread_id()), pitch = writer.own_size(count);
  const Value place = b.remainder(thread, writer.own_size(size));
  b.when(b.less(thread, pitch), [&] {
    kir::Values in_copies{thread};
    while (std::ssize(in_copies) < copies_per_thread) in_copies.push_back(b.add(in_copies.back(), pitch));
    visit(writer, place, in_copies);
  });
  return writer.finish(ir::ceil_div(count, threads));
}

Launch clear_copies(const Problem& problem, std::int64_t copies) {
  return over_copies(problem, "clear", copies,
                     [&](KernelWriter& writer, Value /*place*/, const kir::Values& in_copies) {
                       const Value zero = adding_identity(writer);
                       for (const Value index : in_copies)
                         writer.builder().store(copies_of_result(writer, copies, true), index, zero);
                     });
}

Launch add_up_copies(const Problem& problem, std::int64_t copies) {
  return over_copies(problem, "finish", copies, [&](KernelWriter& writer, Value place, const kir::Values& in_copies) {
    kir::Builder& b = writer.builder();
    Value total;
    for (const Value index : in_copies) {
      const Value part = b.load(copies_of_result(writer, copies, false), index);
      total = total ? b.add(total, part) : part;
    }
    b.atomic_add(writer.buffer(problem.optimization.anchor), place, total, 1,
                 b.less(place, writer.own_size(anchor_of(problem).size())));
  });
}

void put(KernelWriter& writer, Position at, Value value, std::int64_t copies) {
  kir::Builder& b = writer.builder();
  const kir::Memory result =
      copies > 1 ? copies_of_result(writer, copies, true) : writer.buffer(writer.problem().optimization.anchor);
  if (copies > 1) {
    const ir::Index copy = writer.variable(b.remainder(writer.workgroup_id(), writer.own_size(copies)), copies);
    at.index = writer.indices().multiply_add(copy, copy_pitch(writer.problem()), at.index);
  }
  if (anchor_of(writer.problem()).op == ir::Op::Scatter) {
    b.kernel().parameters[result.index].is_contested = true;
    writer.store(result, at, value);
    return;
  }
  const bool is_run = writer.indices().lanes(at.index) == ir::Lanes::Consecutive;
  b.atomic_add(result, is_run ? writer.first_lane(at.index) : writer.value(at.index),
               b.splat(value, writer.lanes(at.index)), is_run ? writer.alignment(at.index) : 1, at.mask.finest());
}

}  // namespace

Schedule update(const Problem& problem) {
  const Lines lines = operand_lines(problem);
  const Traffic traffic = measure_traffic(problem, lines.size());
  const int widest = std::min(traffic.lanes, problem.target.vector_bytes / ir::size_of(anchor_of(problem).dtype));
  const bool is_large = lines.size() >= min_busy_elements * problem.target.processors;
  const int lanes = is_large && shares_indices(problem) && lines.inner % widest == 0 ? widest : 1;
  const int items = is_large ? std::max(1, std::min(elements_per_thread, traffic.max_elements) / lanes) : 1;
  const std::int64_t vectors = lines.size() / lanes, per_workgroup = std::int64_t{threads} * items;
  const std::int64_t copies = is_large ? count_copies(problem) : 1;

  KernelWriter writer(problem, "scatter", threads);
  kir::Builder& b = writer.builder();
  Evaluator evaluator(writer);
  const Value first = b.add(b.mul(writer.workgroup_id(), per_workgroup), writer.thread_id());
  std::vector<Position> sources;
  kir::Values values;
  for (std::int64_t item = 0; item < items; ++item) {
    const Value vector = b.add(first, item * threads);
    Position& at = sources.emplace_back(writer.aligned_run(vector, lanes, lines.size()));
    if (!problem.divides(per_workgroup, vectors)) at.mask.any = b.less(vector, writer.size(vectors, Role::Count));
    evaluator.evaluate(anchor_of(problem).operand_ids[1], at);
    values.push_back(evaluator.evaluate(anchor_of(problem).operand_ids[2], at));
  }
  for (int item = 0; item < items; ++item)
    put(writer, find_destination(writer, evaluator, sources[item]).at, values[item], copies);

  Schedule schedule = copy_base(problem);
  schedule.description += fmt::format("; scatter of {} x {} a thread", items, lanes);
  if (copies > 1) {
    schedule.description += fmt::format(", into {} copies", copies);
    schedule.scratch_bytes = {bytes_of_copies(problem, copies)};
    schedule.launches.push_back(clear_copies(problem, copies));
  }
  schedule.launches.push_back(writer.finish(ir::ceil_div(vectors, per_workgroup)));
  if (copies > 1) schedule.launches.push_back(add_up_copies(problem, copies));
  return schedule;
}

}  // namespace ingot::codegen::gpu
