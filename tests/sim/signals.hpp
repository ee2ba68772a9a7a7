// The signals of one cluster. Each is also an element of workgroup memory, which shows a use that is not ordered after
// its SignalInit.
#pragma once
#include <map>

#include "tests/sim/workgroup_memory.hpp"

namespace ingot::sim {

class Signals {
 public:
  Signals(Order& order, WorkgroupMemory& memory) : order_(order), memory_(memory) {}

  void clear() { signals_.clear(); }

  void init(const Stretch& at, int arrivals, int thread);
  void arrive(const Stretch& at, std::int64_t expected_bytes, int thread);
  /// Arrives for a thread's copies, but not for what else it has done.
  void arrive_for_copies(const Stretch& at, std::span<const Stretch> copies, int thread);
  void count_tile_load(const Stretch& at, const Stretch& lines, std::int64_t bytes, int thread);
  /// Whether the wait is over.
  bool wait(const Stretch& at, int parity, int thread);

 private:
  struct Signal {
    int agent, arrivals, missing_arrivals;
    std::int64_t missing_bytes = 0;
    int parity = 0;
    Clock gathered, released;  ///< up to now, and up to the end of the last phase
  };

  Signal& find(const Stretch& at, int thread);
  void count_arrival(Signal& signal);
  void end_phase_if_complete(Signal& signal);

  Order& order_;
  WorkgroupMemory& memory_;
  std::map<std::tuple<int, int, std::int64_t>, Signal> signals_;  // by member, array and index
};

}  // namespace ingot::sim
