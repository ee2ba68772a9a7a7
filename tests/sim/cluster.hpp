// The state of a launch, which runs one cluster after another, and the instructions that act on it.
#pragma once
#include <array>

#include "ir/target.hpp"
#include "tests/sim/fault.hpp"
#include "tests/sim/global_memory.hpp"
#include "tests/sim/signals.hpp"
#include "tests/sim/slots.hpp"
#include "tests/sim/threads.hpp"

namespace ingot::sim {

/// What is being run, for reports.
struct Place {
  const kir::Instruction* instruction = nullptr;
  int thread = 0;
};

/// A thread's copies that have not landed.
struct Copies {
  std::vector<Stretch> pending;
  std::vector<std::size_t> batch_ends;
};

/// A subgroup's share of a warpgroup product that is not done.
struct RunningProduct {
  std::vector<Stretch> tiles;
  Place place;
};

struct Cluster {
  Cluster(const kir::Kernel& code, const ir::Target& gpu, const Slots& places, std::span<const std::uint64_t> words);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  void start(int first);
  /// At the end, nothing may be on its way.
  void require_settled();
  /// Of each `group` consecutive threads, all or none must be active.
  void require_whole(const Threads& active, int group, const char* what);

  Register operator[](kir::Value value) {
    return {registers.data() + slots.offsets[value.id] * thread_count, kernel.type(value)};
  }
  Register operand(std::size_t position) { return (*this)[at.instruction->operands[position]]; }
  Register result() { return (*this)[at.instruction->results[0]]; }
  int member_of(int thread) const { return thread / kernel.workgroup_size; }
  /// The current thread, counted through the launch.
  std::uint32_t launch_thread() const { return first_workgroup * kernel.workgroup_size + at.thread; }

  /// In the current thread's own workgroup.
  Stretch own(kir::Memory array, std::int64_t index, std::size_t count = 1) const {
    return {member_of(at.thread), array.index, index, count};
  }
  /// In any member, which must then outlive the access.
  Stretch of_member(std::int64_t member, kir::Memory array, std::int64_t index, std::size_t count = 1);

  template <class Function>
  void for_each(const Threads& active, Function function) {
    active.for_each([&](int thread) { function(at.thread = thread); });
  }

  template <class Function>
  void fill(const Threads& active, Function value_of) {
    const Register to = result();
    active.for_each([&](int thread) {
      for (int lane = 0; lane < to.type.lanes; ++lane)
        to.at(thread)[lane] = static_cast<ir::Bits>(value_of(thread, lane));
    });
  }

  const kir::Kernel& kernel;
  const ir::Target& target;
  const Slots& slots;
  std::span<const std::uint64_t> arguments;
  int thread_count, first_workgroup = 0;
  std::vector<ir::Bits> registers;
  GlobalMemory global;
  Order order;
  WorkgroupMemory shared;
  Signals signals;
  std::vector<Copies> copies;                         ///< by thread
  std::vector<std::vector<RunningProduct>> products;  ///< by subgroup
  Place at, last_copy, last_remote_access;
  Time remote_access_at = 0;
};

// accesses.cpp
void load(Cluster& cluster, const Threads& active);
void store(Cluster& cluster, const Threads& active);
void cluster_load(Cluster& cluster, const Threads& active);

// copies.cpp
void copy_async(Cluster& cluster, const Threads& active);
void commit_copies(Cluster& cluster, const Threads& active);
void wait_for_copies(Cluster& cluster, const Threads& active);
void signal_copies(Cluster& cluster, const Threads& active);
void load_tile(Cluster& cluster, const Threads& active);

// matrices.cpp
void move_fragment(Cluster& cluster, const Threads& active);
void multiply_fragments(Cluster& cluster, const Threads& active);
void multiply_tiles(Cluster& cluster, const Threads& active);
void wait_for_products(Cluster& cluster, const Threads& active);

/// Where an element of a tile lies, in an array with `line` elements to a line.
inline std::size_t swizzled(std::size_t index, std::size_t line) {
  constexpr std::size_t pieces = 8;
  return index ^ (index / line % pieces * (line / pieces));
}

}  // namespace ingot::sim
