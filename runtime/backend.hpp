// The seam between streams and whatever runs graphs: the host's interpreter, or generated code on a Driver.
#pragma once
#include <atomic>
#include <memory>
#include <span>

#include "fusion/storage.hpp"
#include "ingot/error.hpp"
#include "runtime/driver.hpp"

namespace ingot::runtime {

/// Kernels may reach a buffer's last elements by whole words or vectors, so every buffer is a multiple of this.
inline constexpr std::int64_t buffer_granule = 256;

class SavedStates;

/// What changes between runs of one graph.
struct Frame {
  std::span<const std::uint64_t> words;  ///< by node: a Number's bits, or the address of a Gather's flag
  std::span<void* const> memory;         ///< by slot
  /// Takes the errors of Calls, which spoil only what depends on them.
  std::vector<std::pair<ir::NodeId, Error>>* failures = nullptr;
};

/// Times kernels for a profile.
class KernelTimer {
 public:
  virtual ~KernelTimer() = default;
  /// Calls `launch`, which queues one kernel.
  virtual void time(std::string_view name, const ir::Origin& origin, const std::function<void()>& launch) = 0;
};

/// A graph that is ready to run, any number of times and from any thread.
class Executable {
 public:
  virtual ~Executable() = default;
  /// Queues the work.
  virtual void run(const Frame& frame) const = 0;
  /// The same, with each kernel through the timer. By default the whole graph counts as one.
  virtual void run_timed(const Frame& frame, KernelTimer& timer) const {
    timer.time("graph", {}, [&] { run(frame); });
  }
  /// Adds those that the backend prepared: itself, unless it runs others in turn.
  virtual void list_parts(std::vector<const Executable*>& parts) const { parts.push_back(this); }

  fusion::Storage storage;
  std::int64_t launches = 0;
  /// It might run faster if prepared again as hot.
  bool is_provisional = false;
};

/// Which kernels have their sizes compiled in.
enum class Specialization : std::uint8_t { UntilSizesVary, Always, Never };

struct Preparation {
  static constexpr int no_variant = -1;

  /// A plan that has run this often is hot.
  static constexpr std::int64_t hot_runs = 8;

  bool fuse = true;
  Specialization specialization = Specialization::UntilSizesVary;
  bool is_deterministic = false;
  /// Each schedule's variant of this number, or one that it has, is taken with no tuning. For tests.
  int forced_variant = no_variant;
  /// The graph has run often, so it is worth tuning, and kernels for its exact sizes.
  bool is_hot = false;
  std::int64_t spare_bytes = 0;  ///< of the device's memory, that tuning may borrow
};

struct Counters {
  std::atomic<std::int64_t> ops = 0, plans = 0, compiles = 0, launches = 0, replays = 0, fallbacks = 0;
  std::atomic<std::int64_t> cache_loads = 0, tunings = 0;
};

/// Any thread may call any method, at the same time as others.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual Hardware& hardware() = 0;
  virtual std::unique_ptr<Executable> prepare(std::shared_ptr<const ir::Graph> graph, Preparation preparation,
                                              Counters& counters) = 0;
  /// Null if it compiles nothing.
  virtual SavedStates* saved_states() { return nullptr; }
  /// A backend that shares this one's kernels and tunings, for a driver from Driver::on_stream.
  virtual std::unique_ptr<Backend> on_queue(Driver& /*driver*/) { return nullptr; }
};

}  // namespace ingot::runtime
