// Tasks own disjoint parts of the result, or each a copy of it, so they need no atomics.
#include "codegen/schedule/update.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "codegen/schedule/cpu/schedules.hpp"
#include "codegen/schedule/cpu/sweep.hpp"

namespace ingot::codegen::cpu {
namespace {

using kir::Value;

// The instructions that check an index and move a value, or a vector of them.
constexpr double placing_cost = 12;
// One task sums the copies, which must be little work beside filling them.
constexpr std::int64_t values_per_copied_element = 32, copies_per_thread = 4;

/// `result` may hold several, of which this one starts at `first`.
void put(KernelWriter& writer, const Position& at, kir::Memory result, ir::Index first) {
  const Problem& problem = writer.problem();
  Evaluator evaluator(writer);
  Position to = find_destination(writer, evaluator, at).at;
  to.index = writer.indices().multiply_add(first, 1, to.index);
  const Value value = evaluator.evaluate(anchor_of(problem).operand_ids[2], at);
  const bool adds = anchor_of(problem).op == ir::Op::ScatterAdd;
  writer.store(result, to, adds ? writer.builder().add(writer.load(result, to), value) : value);
}

/// Whether the row of values that share one index goes into this range of the result's axis.
Value lands_in(KernelWriter& writer, Value row, const Range& owned) {
  kir::Builder& b = writer.builder();
  const Lines from = operand_lines(writer.problem());
  ir::Indices& indices = writer.indices();
  const ir::Index first =
      indices.multiply_add(writer.variable(row, from.outer * from.length), from.inner, indices.constant(0));
  Evaluator evaluator(writer);
  const Value along = find_destination(writer, evaluator, {first}).along;
  return b.both(b.apply(ir::Op::Le, {owned.begin, along}), b.less(along, owned.end));
}

Launch fill_copies(const Problem& problem, const Cut& values) {
  KernelWriter writer(problem, "scatter", 1);
  kir::Builder& b = writer.builder();
  const kir::Memory copies = copies_of_result(writer, values.pieces(), true);
  const ir::Index first = writer.indices().multiply_add(writer.variable(writer.workgroup_id(), values.pieces()),
                                                        copy_pitch(problem), writer.indices().constant(0));
  for_each(writer, whole(writer, anchor_of(problem).size()),
           [&](Value place) { b.store(copies, b.add(writer.value(first), place), adding_identity(writer)); });
  for_each(writer, TaskNumber(writer).take(values),
           [&](Value number) { put(writer, {writer.variable(number, values.extent)}, copies, first); });
  return writer.finish(values.pieces());
}

Launch add_up_copies(const Problem& problem, std::int64_t count) {
  KernelWriter writer(problem, "finish", 1);
  kir::Builder& b = writer.builder();
  const kir::Memory result = writer.buffer(problem.optimization.anchor),
                    copies = copies_of_result(writer, count, false);
  const Value pitch = writer.own_size(copy_pitch(problem));
  const Range places = whole(writer, anchor_of(problem).size());
  for_each(writer, whole(writer, count), [&](Value copy) {
    for_each(writer, places, [&](Value place) {
      b.store(result, place, b.add(b.load(result, place), b.load(copies, b.add(b.mul(copy, pitch), place))));
    });
  });
  return writer.finish(1);
}

// For single values along one line, as a histogram has them, where a part of the result is no part of the work.
std::optional<Schedule> schedule_with_copies(const Problem& problem, std::int64_t tasks) {
  const ir::Node& update = anchor_of(problem);
  const Lines from = operand_lines(problem);
  const std::int64_t copies = std::min(
      {tasks, copies_per_thread * problem.target.processors, from.size() / values_per_copied_element / update.size()});
  if (update.op != ir::Op::ScatterAdd || must_keep_order(problem) || from.count() > 1 || copies < 2) return {};
  const Cut values = Cut::into(copies, from.size());
  Schedule result = copy_base(problem);
  result.description += fmt::format("; scatter into {} copies", values.pieces());
  result.scratch_bytes = {bytes_of_copies(problem, values.pieces())};
  result.launches.push_back(fill_copies(problem, values));
  result.launches.push_back(add_up_copies(problem, values.pieces()));
  return result;
}

}  // namespace

Schedule schedule_update(const Problem& problem) {
  const Lines from = operand_lines(problem), to = result_lines(problem);
  const bool moves_rows = shares_indices(problem);
  const Runs runs{from.outer * from.length, from.inner, moves_rows ? native_lanes(problem) : 1};
  const double cost = placing_cost + arithmetic_cost(problem.graph(), anchor_of(problem).operands().subspan(1));
  const std::int64_t tasks = tasks_for(problem, cost * static_cast<double>(runs.count * runs.vectors()));
  if (std::optional<Schedule> shared = schedule_with_copies(problem, tasks)) return std::move(*shared);
  const Cut outer = Cut::into(tasks, from.outer);
  // Each of these pieces looks at every index, so there is no more than one for each thread.
  const std::int64_t pieces = std::min<std::int64_t>(ir::ceil_div(tasks, from.outer), problem.target.processors);
  const Cut owned = Cut::into(pieces, moves_rows ? to.length : from.inner);

  KernelWriter writer(problem, "scatter", 1);
  kir::Builder& b = writer.builder();
  Sweep sweep(writer, runs, false);
  TaskNumber task(writer);
  const Range mine = task.take(owned), blocks = task.take(outer);
  const Range vectors = moves_rows ? whole(writer, runs.vectors()) : mine;
  const Value length = writer.own_size(from.length);
  for_each(writer, {b.mul(blocks.begin, length), b.mul(blocks.end, length), runs.count}, [&](Value row) {
    b.when(moves_rows ? lands_in(writer, row, mine) : Value{}, [&] {
      for_each(writer, vectors, [&](Value vector) {
        sweep.visit(row, vector, same_element, {}, [&](const Step& step) {
          put(writer, step.at, writer.buffer(problem.optimization.anchor), writer.indices().constant(0));
          return kir::Values{};
        });
      });
    });
  });

  Schedule result = copy_base(problem);
  result.launches.push_back(writer.finish(outer.pieces() * owned.pieces()));
  result.description += fmt::format("; scatter in {} lanes, {} tasks", runs.lanes, result.launches.back().workgroups);
  return result;
}

}  // namespace ingot::codegen::cpu
