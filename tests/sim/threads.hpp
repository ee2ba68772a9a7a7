// Sets of a cluster's threads, and the values that they hold.
#pragma once
#include <span>
#include <vector>

#include "codegen/kir/kernel.hpp"

namespace ingot::sim {

/// The threads that an instruction runs for, counted through the cluster.
class Threads {
 public:
  struct Run {
    int begin, end;
  };

  Threads() = default;
  Threads(int first, int count) : runs_{{first, first + count}} {}

  bool empty() const { return runs_.empty(); }
  const std::vector<Run>& runs() const { return runs_; }

  template <class Function>
  void for_each(Function function) const {
    for (const Run run : runs_) {
      for (int thread = run.begin; thread < run.end; ++thread) function(thread);
    }
  }

  /// Of whole groups of `size` threads, calls `function` with the first thread of each.
  template <class Function>
  void for_each_group(int size, Function function) const {
    for (const Run run : runs_) {
      for (int first = run.begin; first < run.end; first += size) function(first);
    }
  }

  template <class Predicate>
  Threads where(Predicate predicate) const {
    Threads chosen;
    for_each([&](int thread) {
      if (!predicate(thread)) return;
      if (chosen.empty() || chosen.runs_.back().end != thread) chosen.runs_.push_back({thread, thread});
      ++chosen.runs_.back().end;
    });
    return chosen;
  }

 private:
  std::vector<Run> runs_;
};

/// One value in every thread.
struct Register {
  ir::Bits* data;
  kir::Type type;

  ir::Bits* at(int thread) const { return data + static_cast<std::ptrdiff_t>(thread) * type.lanes; }
  std::span<ir::Bits> lanes(int thread) const { return {at(thread), static_cast<std::size_t>(type.lanes)}; }
  /// A scalar is the same in every lane.
  ir::Bits lane(int thread, int number) const { return at(thread)[type.lanes == 1 ? 0 : number]; }
  std::int64_t index(int thread, int number = 0) const {
    const ir::Bits bits = lane(thread, number);
    return type.dtype == DType::I32 ? static_cast<std::int32_t>(bits) : static_cast<std::int64_t>(bits);
  }
};

}  // namespace ingot::sim
