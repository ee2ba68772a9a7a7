#pragma once
#include <functional>

namespace ingot {

/// The caller's thread pool, for Device::set_executor. Several threads may call it at once.
class Executor {
 public:
  virtual ~Executor() = default;

  /// The most tasks that are worth giving to one `run`.
  virtual int threads() const = 0;
  /// Calls `task(0)` to `task(count - 1)`, on any threads, and returns when all have returned. Tasks neither throw nor
  /// wait for each other. While it waits, the calling thread must not take up other work that uses ingot.
  virtual void run(int count, const std::function<void(int)>& task) = 0;
};

}  // namespace ingot
