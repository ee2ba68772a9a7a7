// Takes a few keys of a short line, one after the other. Some threads of a subgroup hold the line in their registers.
#include <algorithm>

#include "codegen/kir/folds.hpp"
#include "codegen/schedule/gpu/sort/steps.hpp"
#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu {
namespace {

using ir::Op;
using kir::Value;
using kir::Values;

constexpr int threads = 128;
constexpr std::int64_t usual_items = 8, max_items = 16;  // for each thread
// Every key is looked at for each one that is taken, at several times the price if it needs two words.
constexpr std::int64_t max_taken = 16, max_taken_in_two_words = 8;
constexpr int place_bits = 16;

/// Holds a key and, below it, its place in the line. So no two are equal, and equal keys keep their order.
DType entry_type(const Problem& problem) { return key_bits(problem) + place_bits <= 32 ? DType::U32 : DType::U64; }

/// The lowest of a team's entries from `floor` on. Those below it wrap around to the top.
Value lowest_from(kir::Builder& b, const Values& entries, Value floor, int team) {
  Value lowest;
  for (const Value entry : entries)
    lowest = lowest ? b.apply(Op::Min, {lowest, b.sub(entry, floor)}) : b.sub(entry, floor);
  return b.add(kir::fold_threads(b, Op::Min, lowest, team), floor);
}

}  // namespace

bool takes_few_keys(const Problem& problem, const Stage& from, const Stage& to) {
  return key_bits(problem) <= 32 && from.length <= max_items * problem.target.subgroup_size &&
         to.length <= std::min(from.length / 2, entry_type(problem) == DType::U32 ? max_taken : max_taken_in_two_words);
}

Launch take_few_keys(const Problem& problem, const Stage& from, const Stage& to) {
  const std::int64_t room = std::max(usual_items, power_of_two_above(from.length));
  const auto team = static_cast<int>(std::min<std::int64_t>(room / usual_items, problem.target.subgroup_size));
  const std::int64_t items = ir::ceil_div(problem.is_exact() ? from.length : room, team);
  const std::int64_t lines = operand_lines(problem).count(), lines_at_once = threads / team;
  const DType dtype = entry_type(problem);

  KernelWriter writer(problem, "few", threads);
  kir::Builder& b = writer.builder();
  const Value member = b.remainder(writer.thread_id(), team);
  const Value line = b.add(b.mul(writer.workgroup_id(), lines_at_once), b.quotient(writer.thread_id(), team));
  const Value has_line = b.less(line, writer.own_size(lines)), shift = b.integer(dtype, place_bits);
  Pairs source(writer, from, Pairs::Use::Read, line), sink(writer, to, Pairs::Use::Write, line);
  Values entries;
  for (std::int64_t item = 0; item < items; ++item) {
    const Value along = b.add(member, item * team);
    const Value key = source.key(along, b.both(has_line, b.less(along, source.length())));
    entries.push_back(b.apply(Op::Or, {b.apply(Op::Shl, {b.cast(key, dtype), shift}), b.cast(along, dtype)}));
  }

  const Value stores = b.both(has_line, b.equal(member, 0));
  b.loop(writer.integer(0), sink.length(), writer.integer(1), {b.integer(dtype, 0)},
         [&](Value number, const Values& floor) {
           const Value lowest = lowest_from(b, entries, floor[0], team);
           b.when(stores, [&] {
             const Value key = b.cast(b.apply(Op::Shr, {lowest, shift}), key_type(problem));
             const Value along =
                 b.cast(b.apply(Op::And, {lowest, b.like(lowest, (1 << place_bits) - 1)}), writer.index_type());
             sink.store(std::array{Pairs::Entry{number, {}, key, source.position(along, {})}});
           });
           return Values{b.add(lowest, 1)};
         });
  return writer.finish(ir::ceil_div(lines, lines_at_once));
}

}  // namespace ingot::codegen::gpu
