// The threads that run the cpu device's kernels: oneTBB's, which sleep when they have no work, or the caller's.
#pragma once
#include <cstdint>
#include <memory>
#include <mutex>

#include "ingot/executor.hpp"

namespace ingot::runtime::cpu {

/// That this process may use.
int core_count();

class Threads {
 public:
  Threads() { use(0, nullptr); }

  /// The executor or, with none, this many of oneTBB's. Zero is one for each core, which is also the most.
  void use(int count, std::shared_ptr<Executor> executor);
  /// Calls `task` with each number below `tasks`. If one throws, so does this.
  void share_out(std::int64_t tasks, const std::function<void(std::int64_t)>& task) const;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<Executor> executor_;
};

}  // namespace ingot::runtime::cpu
