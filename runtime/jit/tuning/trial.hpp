// Times an optimization's schedules on buffers of their own, which hold random data.
#pragma once
#include "runtime/jit/builder.hpp"

namespace ingot::runtime {

class Trial {
 public:
  /// What it takes of the device's memory, for these candidates.
  static std::int64_t bytes_for(const ir::Graph& graph, std::span<const Compiled* const> candidates);

  /// Gathers and updates raise `flag`. Throws an OutOfMemory error if the device lacks the memory.
  Trial(Driver& driver, const ir::Graph& graph, std::span<const Compiled* const> candidates, std::uint32_t* flag);

  /// The seconds that one run of a candidate takes, measured once more.
  double time(std::size_t candidate);

 private:
  struct Release {
    Driver* driver;
    void operator()(void* memory) const { driver->release(memory); }
  };
  using Memory = std::unique_ptr<void, Release>;

  /// A candidate's launches, repeated until they take long enough to time.
  struct Batch {
    std::vector<std::vector<std::uint64_t>> arguments;  ///< by launch
    std::vector<Dispatch> dispatches;
    int repeats = 0;  ///< none before its first run
    std::unique_ptr<Replay> replay;

    void run() const;
  };

  Memory allocate(std::int64_t bytes);
  std::uint64_t resolve(codegen::Argument argument) const;
  void add_batch(const Compiled& candidate);
  void warm_up(Batch& batch);

  Driver& driver_;
  const ir::Graph& graph_;
  std::uint32_t* flag_;
  std::map<std::int64_t, Memory> buffers_;  // by node
  std::vector<Memory> scratch_;
  std::vector<Batch> batches_;
};

}  // namespace ingot::runtime
