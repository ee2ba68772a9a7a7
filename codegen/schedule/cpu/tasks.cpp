#include "codegen/schedule/cpu/tasks.hpp"

#include <algorithm>

#include "codegen/schedule/cpu/runs.hpp"

namespace ingot::codegen::cpu {
namespace {

using kir::Value;
using kir::Values;

// Waking a thread takes a good part of this.
constexpr double least_task_seconds = 1e-5;
// Enough to even out threads that start late or share their core.
constexpr std::int64_t tasks_per_thread = 16;

}  // namespace

std::int64_t tasks_for(const Problem& problem, double instructions) {
  const int threads = problem.target.processors;
  if (threads == 1) return 1;
  const double seconds = instructions * native_lanes(problem) * threads / problem.target.instructions_per_second;
  const auto most = static_cast<double>(threads * tasks_per_thread);
  const auto tasks = static_cast<std::int64_t>(std::clamp(seconds / least_task_seconds, 1.0, most));
  return tasks < threads ? tasks : tasks / threads * threads;
}

Tiling Tiling::into(std::int64_t tiles, std::int64_t runs, std::int64_t vectors) {
  return {Cut::into(tiles, runs), Cut::into(ir::ceil_div(tiles, runs), vectors)};
}

Value TaskNumber::take(Value count) {
  kir::Builder& b = writer_.builder();
  const Value number = b.remainder(rest_, count);
  rest_ = b.quotient(rest_, count);
  return number;
}

Value TaskNumber::take(std::int64_t count) { return count == 1 ? writer_.integer(0) : take(writer_.own_size(count)); }

Range TaskNumber::take(const Cut& cut) {
  const Range all = whole(writer_, cut.extent);
  const bool is_exact = writer_.problem().is_exact();
  if (cut.extent == 1 || (is_exact && cut.pieces() == 1)) return all;
  kir::Builder& b = writer_.builder();
  const Value step = writer_.own_size(cut.step);
  const Value piece = is_exact ? take(cut.pieces()) : take(b.add(b.quotient(b.add(all.end, -1), step), 1));
  // The form of a Generic kernel must not depend on how its work happens to be cut.
  return piece_of(writer_, all, b.mul(piece, step), step, is_exact ? cut.step : cut.extent);
}

Tile TaskNumber::take(const Tiling& tiling) {
  const Range vectors = take(tiling.vectors);
  return {take(tiling.runs), vectors};
}

Range whole(KernelWriter& writer, std::int64_t extent) {
  return {writer.integer(0), extent == 1 ? writer.integer(1) : writer.own_size(extent), extent};
}

Range piece_of(KernelWriter& writer, const Range& range, Value begin, Value step, std::int64_t most) {
  kir::Builder& b = writer.builder();
  return {begin, b.add(begin, b.apply(ir::Op::Min, {step, b.sub(range.end, begin)})), std::min(most, range.most)};
}

Values loop(KernelWriter& writer, const Range& range, const Values& initial, const LoopBody& body) {
  if (range.most == 1) return body(range.begin, initial);
  return writer.builder().loop(range.begin, range.end, writer.integer(1), initial, body);
}

void for_each(KernelWriter& writer, const Range& range, const std::function<void(Value)>& body) {
  loop(writer, range, {}, [&](Value counter, const Values& nothing) {
    body(counter);
    return nothing;
  });
}

void for_steps(KernelWriter& writer, Value begin, Value end, std::int64_t step,
               const std::function<void(Value)>& body) {
  writer.builder().repeat(begin, end, step, body);
}

void for_pieces(KernelWriter& writer, const Range& range, Value step, std::int64_t length,
                const std::function<void(const Range&)>& body) {
  const bool is_exact = writer.problem().is_exact();
  if (is_exact && range.most <= length) return body(range);
  writer.builder().loop(range.begin, range.end, step, {}, [&](Value begin, const Values& nothing) {
    body(piece_of(writer, range, begin, step, is_exact ? length : range.most));
    return nothing;
  });
}

}  // namespace ingot::codegen::cpu
