// The workgroup arrays of one cluster's members, which remember who touched each element and when. A race is found from
// those records, so it is found whatever the order in which the threads happen to run.
#pragma once
#include <span>

#include "tests/sim/order.hpp"

namespace ingot::sim {

/// Consecutive elements in a member's array.
struct Stretch {
  int member, array;
  std::int64_t index;
  std::size_t count = 1;
  bool operator==(const Stretch&) const = default;
};

/// Threads count through the cluster.
class WorkgroupMemory {
 public:
  WorkgroupMemory(const kir::Kernel& kernel, const Order& order);

  /// Makes everything undefined, for the next cluster.
  void start() { started_at_ = order_.now(); }

  void load(const Stretch& from, ir::Bits* values, int thread);
  void store(const Stretch& to, const ir::Bits* values, int thread);
  void add(const Stretch& to, ir::Bits term, int thread);

  /// A store that nothing may touch until it lands.
  void start_copy(const Stretch& to, const ir::Bits* values, int thread);
  void land(const Stretch& copy, int thread);
  /// Only a wait for that signal orders it. What a tile load writes needs no fence.
  void land_on_signal(const Stretch& copy, int agent, bool is_tile_load);

  /// A warpgroup product's load, which lasts until it is finished. Undefined elements leave their `values` as they are.
  void start_reading(const Stretch& from, ir::Bits* values, int thread);
  void finish_reading(const Stretch& from, int thread);

 private:
  static constexpr std::int16_t many = -1, nobody = -2;
  static constexpr Time in_flight = ~Time{0};

  struct Cell {
    ir::Bits value = 0;
    Time written_at = 0;
    std::int16_t writer = nobody;  ///< a thread, or `many` of the agent that add
    std::uint16_t agent : 15 = 0;
    bool needs_fence : 1 = true;
  };
  struct Read {
    Time at = 0;
    int reader = 0;  ///< or `many` of the agent
  };
  struct Array {
    std::vector<Cell> cells;
    std::vector<std::vector<Read>> reads;  ///< the last of each agent; empty until it reads
  };

  std::span<Cell> cells(const Stretch& stretch);
  std::span<Read> reads(const Stretch& stretch, int thread);
  void check_readable(const Cell& cell, std::int64_t index, int thread, const Clock& clock) const;
  void check_unread(const Stretch& stretch, int thread) const;
  [[noreturn]] void report_write(const char* access, std::int64_t index, const Cell& cell, int thread) const;
  [[noreturn]] void report_race(const char* access, std::int64_t index, const char* earlier, int agent,
                                int thread) const;

  const Order& order_;
  int workgroup_size_;
  std::vector<std::vector<Array>> arrays_;  // by member
  std::vector<Stretch> being_read_;
  Time started_at_ = 0;
};

}  // namespace ingot::sim
