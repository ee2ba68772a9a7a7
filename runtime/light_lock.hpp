#pragma once
#include <atomic>

namespace ingot::runtime {

/// A lock that one thread takes nearly every time. That costs one atomic exchange, half of what a mutex does, because
/// unlocking wakes nobody: the rare thread that has to wait polls.
class LightLock {
 public:
  void lock() {
    if (is_locked_.exchange(true, std::memory_order_acquire)) wait_and_lock();
  }
  bool try_lock() { return !is_locked_.exchange(true, std::memory_order_acquire); }
  void unlock() { is_locked_.store(false, std::memory_order_release); }

 private:
  void wait_and_lock();

  std::atomic<bool> is_locked_ = false;
};

}  // namespace ingot::runtime
