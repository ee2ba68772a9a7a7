#include "codegen/schedule/gpu/prefix.hpp"

#include <algorithm>

namespace ingot::codegen::gpu {

using kir::Value;

PrefixTeam::PrefixTeam(KernelWriter& writer, const Accumulator& accumulator, int members, int spacing, bool is_backward)
    : b_(writer.builder()),
      accumulator_(accumulator),
      is_backward_(is_backward),
      thread_(is_backward ? b_.sub(b_.integer(DType::I32, b_.kernel().workgroup_size - 1), b_.thread_id())
                          : b_.thread_id()),
      spacing_(spacing),
      neighbours_(std::clamp(writer.problem().target.subgroup_size / spacing, 1, members)),
      groups_(members / neighbours_) {
  if (groups_ > 1) totals_ = b_.add_workgroup_array(accumulator.dtype(), b_.kernel().workgroup_size / neighbours_);
}

// A butterfly: at each step, the upper half of a block puts the lower half's total before its own.
Prefix PrefixTeam::across_neighbours(Value value) {
  Prefix prefix{accumulator_.identity(), value};
  for (int distance = spacing_; distance < spacing_ * neighbours_; distance *= 2) {
    const Value other = b_.shuffle_xor(prefix.total, distance);
    const Value is_lower = b_.equal(b_.apply(ir::Op::And, {thread_, b_.integer(DType::I32, distance)}), 0);
    prefix.before = b_.select(is_lower, prefix.before, accumulator_.combine(other, prefix.before));
    prefix.total = accumulator_.combine(prefix.total, other);
  }
  return prefix;
}

Prefix PrefixTeam::across_groups(Value value) {
  if (groups_ == 1) return {accumulator_.identity(), value};
  const Value member = b_.quotient(thread_, spacing_);
  const Value group = b_.remainder(b_.quotient(member, neighbours_), groups_);
  const Value first_team = b_.mul(b_.quotient(member, std::int64_t{neighbours_} * groups_), spacing_);
  const Value first = b_.mul(b_.add(first_team, b_.remainder(thread_, spacing_)), groups_);
  b_.store(totals_, b_.add(first, group), value, 1, b_.equal(b_.remainder(member, neighbours_), 0));
  b_.barrier();

  const Value totals = b_.load(totals_, first, groups_, groups_);
  Prefix prefix{accumulator_.identity(), b_.extract(totals, 0)};
  for (int next = 1; next < groups_; ++next) {
    prefix.before = b_.select(b_.equal(group, next), prefix.total, prefix.before);
    prefix.total = accumulator_.combine(prefix.total, b_.extract(totals, next));
  }
  return prefix;
}

Prefix PrefixTeam::across_members(Value value) {
  const Prefix near = across_neighbours(value);
  const Prefix far = across_groups(near.total);
  return {accumulator_.combine(far.before, near.before), far.total};
}

Value PrefixTeam::scan_stretches(kir::Values& vectors, int lanes, Value carry, bool is_reused) {
  const auto turn = [&](kir::Values& values) {
    if (is_backward_) std::ranges::reverse(values);
  };
  Value stretch;
  turn(vectors);
  for (Value& vector : vectors) {
    kir::Values running;
    for (int lane = 0; lane < lanes; ++lane) running.push_back(b_.extract(vector, lane));
    turn(running);
    for (int lane = 1; lane < lanes; ++lane) running[lane] = accumulator_.combine(running[lane - 1], running[lane]);
    const Prefix near = across_neighbours(running.back());
    turn(running);
    vector = accumulator_.combine(accumulator_.combine(stretch, near.before), b_.pack(running));
    stretch = accumulator_.combine(stretch, near.total);
  }
  turn(vectors);
  if (groups_ > 1 && is_reused) b_.barrier();
  const Prefix far = across_groups(stretch);
  for (Value& vector : vectors) vector = accumulator_.combine(accumulator_.combine(carry, far.before), vector);
  return accumulator_.combine(carry, far.total);
}

}  // namespace ingot::codegen::gpu
