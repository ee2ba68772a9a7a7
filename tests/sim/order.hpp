// Which accesses to workgroup memory are ordered before which, by vector clocks.
//
// An *agent* synchronises as one. It is a workgroup or, in a kernel with signals, a subgroup: there one thread's
// arrival stands for its whole subgroup. Each signal is an agent too, and the writer of what lands on it.
#pragma once
#include <cstdint>
#include <vector>

#include "codegen/kir/kernel.hpp"

namespace ingot::sim {

using Time = std::uint32_t;

/// For each agent, the time before which its accesses are covered.
struct Clock {
  std::vector<Time> ordered;
  std::vector<Time> fenced;  ///< also by a TileFence

  void join(const Clock& other);
};

class Order {
 public:
  Order(const kir::Kernel& kernel, int subgroup_size);

  bool has_signals() const { return agents_ > thread_agents(); }
  int agent_size() const { return agent_size_; }
  int agent_of(int thread) const { return thread / agent_size_; }
  /// The signals' agents come after these.
  int thread_agents() const { return static_cast<int>(clocks_.size()); }
  Time now() const { return now_; }
  Clock empty_clock() const { return {std::vector<Time>(agents_), std::vector<Time>(agents_)}; }
  const Clock& clock_of(int thread) const { return clocks_[agent_of(thread)]; }

  /// Orders everything so far before the next cluster.
  void start();
  /// Has `clock` cover what this agent has done so far.
  void stamp(int agent, Clock& clock) { clock.ordered[agent] = ++now_; }
  void release(int thread, Clock& to);
  void acquire(int thread, const Clock& from) { clocks_[agent_of(thread)].join(from); }
  void fence(int thread);

  /// The thread's agent comes to a barrier of `size` threads, and waits until all have.
  void arrive(int thread, int size);
  bool is_waiting(int thread) const { return awaited_[agent_of(thread)] != 0; }
  /// When all of the cluster last met.
  Time met_at() const { return met_at_; }

 private:
  int agent_size_, agents_;
  std::vector<Clock> clocks_;
  std::vector<int> awaited_;  // the size of the barrier that each agent waits at, or zero
  Time now_ = 0, met_at_ = 0;
};

}  // namespace ingot::sim
