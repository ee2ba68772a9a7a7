// Chooses among the schedules of a hot plan's optimizations by timing them.
#pragma once
#include "runtime/jit/builder.hpp"
#include "runtime/jit/tuning/tunings.hpp"

namespace ingot::runtime {

class Tuner {
 public:
  /// Reads INGOT_TUNING_SECONDS, the time that one plan may take.
  Tuner(Driver& driver, Builder& builder);

  double budget_seconds() const { return budget_seconds_; }
  /// Whether there is a choice for this step, and it is large enough to matter.
  bool could_improve(const Built& built, std::size_t step) const;
  /// The choices for what was built with the heuristic's. The costliest steps come first, until time runs out.
  std::vector<Choice> tune(const Built& built, std::int64_t spare_bytes, Counters& counters);

 private:
  struct Contest;
  class Deadline;

  std::vector<Contest> find_contests(const Built& built, std::vector<Choice>& choices);
  void compile(const Blueprint& blueprint, std::span<Contest> contests, Deadline deadline, Counters& counters);
  void time(Contest& contest, std::int64_t spare_bytes, Deadline deadline);
  void report(const Contest& contest) const;

  Driver& driver_;
  Builder& builder_;
  double budget_seconds_;
  std::mutex mutex_;  // two tunings at once would time each other
  Tunings tunings_;
  std::uint32_t* flag_ = nullptr;
};

}  // namespace ingot::runtime
