#include "tests/sim/order.hpp"

#include <algorithm>
#include <set>
#include <span>

namespace ingot::sim {
namespace {

void find_signal_arrays(const kir::Block& block, std::set<int>& arrays) {
  for (const kir::Instruction& instruction : block.instructions) {
    if (instruction.code == kir::Code::SignalInit) arrays.insert(instruction.memory.index);
    for (const kir::Block& nested : instruction.blocks) find_signal_arrays(nested, arrays);
  }
}

int count_signals(const kir::Kernel& kernel) {
  std::set<int> arrays;
  find_signal_arrays(kernel.body, arrays);
  std::int64_t count = 0;
  for (const int array : arrays) count += kernel.workgroup_arrays[array].size;
  return static_cast<int>(count) * kernel.cluster_size;
}

void raise(std::vector<Time>& times, const std::vector<Time>& others) {
  std::ranges::transform(times, others, times.begin(), [](Time a, Time b) { return std::max(a, b); });
}

}  // namespace

void Clock::join(const Clock& other) {
  raise(ordered, other.ordered);
  raise(fenced, other.fenced);
}

Order::Order(const kir::Kernel& kernel, int subgroup_size) {
  const int signals = count_signals(kernel);
  agent_size_ = signals > 0 ? subgroup_size : kernel.workgroup_size;
  const int thread_agents = kernel.workgroup_size * kernel.cluster_size / agent_size_;
  agents_ = thread_agents + signals;
  clocks_.assign(thread_agents, empty_clock());
  awaited_.resize(thread_agents);
}

void Order::start() {
  met_at_ = ++now_;
  for (Clock& clock : clocks_) std::ranges::fill(clock.ordered, now_);
}

void Order::release(int thread, Clock& to) {
  to.join(clock_of(thread));
  stamp(agent_of(thread), to);
}

void Order::fence(int thread) {
  Clock& clock = clocks_[agent_of(thread)];
  raise(clock.fenced, clock.ordered);
  clock.fenced[agent_of(thread)] = ++now_;
}

void Order::arrive(int thread, int size) {
  awaited_[agent_of(thread)] = size;
  const int first = agent_of(thread / size * size), count = size / agent_size_;
  const std::span awaited = std::span(awaited_).subspan(first, count);
  if (std::ranges::count(awaited, size) < count) return;
  std::ranges::fill(awaited, 0);

  Clock& all = clocks_[first];
  for (int agent = first; agent < first + count; ++agent) release(agent * agent_size_, all);
  std::fill_n(clocks_.begin() + first + 1, count - 1, all);
  if (count == thread_agents()) met_at_ = now_;
}

}  // namespace ingot::sim
