// An update for the deterministic mode. Each element of the result belongs to one thread, which goes through all the
// values of its line in order and takes those that are meant for it.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "codegen/schedule/gpu/schedules.hpp"
#include "codegen/schedule/update.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Value;

constexpr int threads = 128;
constexpr std::int64_t busy_threads = 1024;  // for each processor
// Drivers end a shader that loops for long.
constexpr std::int64_t max_values_per_launch = 16384;

/// How many threads share a line of the result: a power of two, and as many as fill the device.
std::int64_t count_owners(const Problem& problem) {
  const Lines lines = result_lines(problem);
  const std::int64_t wanted = std::min(lines.length, busy_threads * problem.target.processors / lines.count());
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(wanted, 1))));
}

void put_if_owned(KernelWriter& writer, const Position& at, Value owner, Value owners) {
  kir::Builder& b = writer.builder();
  const ir::Node& update = anchor_of(writer.problem());
  const kir::Memory result = writer.buffer(writer.problem().optimization.anchor);
  Evaluator evaluator(writer);
  const Destination destination = find_destination(writer, evaluator, at);
  b.when(b.equal(b.apply(ir::Op::And, {destination.along, b.add(owners, -1)}), owner), [&] {
    const Value value = evaluator.evaluate(update.operand_ids[2], at);
    const bool adds = update.op == ir::Op::ScatterAdd;
    writer.store(result, destination.at, adds ? b.add(writer.load(result, destination.at), value) : value);
  });
}

/// For the values from `begin` to `end` of every line.
Launch sweep(const Problem& problem, std::int64_t owner_count, std::int64_t begin, std::int64_t end) {
  const Lines from = operand_lines(problem);
  KernelWriter writer(problem, "ordered_scatter", threads);
  kir::Builder& b = writer.builder();
  const Value thread = b.add(b.mul(writer.workgroup_id(), threads), writer.thread_id());
  const Value lines = writer.own_size(from.count()), owners = writer.own_size(owner_count);
  const Value owner = b.quotient(thread, lines);
  const ir::Index line = writer.variable(b.remainder(thread, lines), from.count());
  const Value first = writer.own_size(begin), last = writer.own_size(end);
  b.when(b.less(owner, owners), [&] {
    b.repeat(first, last, 1, [&](Value along) {
      put_if_owned(writer, {from.element(writer.indices(), line, writer.variable(along, from.length))}, owner, owners);
    });
  });
  return writer.finish(ir::ceil_div(from.count() * owner_count, threads));
}

}  // namespace

Schedule ordered_update(const Problem& problem) {
  const std::int64_t length = operand_lines(problem).length, owners = count_owners(problem);
  // With sizes as arguments, all the launches are of one kernel.
  const Problem generic{problem.optimization, problem.target, Sizes::Generic};
  Schedule schedule = copy_base(problem);
  schedule.description += fmt::format("; ordered scatter by {} threads a line", owners);
  for (std::int64_t begin = 0; begin < length; begin += max_values_per_launch) {
    schedule.launches.push_back(sweep(generic, owners, begin, std::min(length, begin + max_values_per_launch)));
  }
  return schedule;
}

}  // namespace ingot::codegen::gpu
