// An in-order queue for APIs where recording a command is cheap and submitting it is not.
#pragma once
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>

namespace ingot::runtime {

/// Commands gather in a batch for as long as the device has other work. A thread of the queue's own submits the batch
/// when that work runs low, so nothing that was recorded waits for the program's next call. Never destroyed.
class BatchedQueue {
 public:
  /// Batches are numbered from 1. When one begins, the one this many before it has finished.
  static constexpr std::uint64_t max_batches = 4;
  static constexpr int max_commands = 256;  ///< in a batch

  virtual ~BatchedQueue() = default;

  /// Returns when all that was recorded has run. After a batch has failed, throws its error, once the earlier ones are
  /// done.
  void wait();
  /// The same, for destructors: it throws nothing.
  void drain() noexcept;

 protected:
  /// Call once the methods below work.
  void start();
  /// Makes sure that a batch is open. The caller may record one command for as long as it holds the lock.
  [[nodiscard]] std::unique_lock<std::mutex> open_batch();

  // The first two run under the lock.
  virtual void begin(std::uint64_t batch) = 0;
  virtual void submit(std::uint64_t batch) = 0;
  virtual void await(std::uint64_t batch) = 0;

 private:
  void submit_open();
  /// Gives up the lock meanwhile.
  void await_unlocked(std::unique_lock<std::mutex>& lock, std::uint64_t batch);
  void note_failure();
  void feed_device();

  std::mutex mutex_;
  std::condition_variable opened_;
  std::uint64_t submitted_ = 0;
  std::uint64_t finished_ = 0;  // as far as wait() has seen
  int commands_ = 0;
  std::exception_ptr failure_;
};

}  // namespace ingot::runtime
