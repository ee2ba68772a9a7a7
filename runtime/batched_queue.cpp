#include "runtime/batched_queue.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <thread>

#include "ingot/error.hpp"

namespace ingot::runtime {
namespace {

struct Started {
  BatchedQueue* queue;
  pid_t process;  // a forked child has neither our threads nor the driver's
  const Started* earlier;
};
std::atomic<const Started*> last_started = nullptr;

// Drivers take themselves apart at exit, and must have no work left by then.
void drain_all() {
  for (const Started* each = last_started; each != nullptr; each = each->earlier) {
    if (each->process == getpid()) each->queue->drain();
  }
}

/// The main thread's own objects are destroyed before any exit handler runs, even one that a driver adds late.
struct ExitGuard {
  ExitGuard() = default;
  ExitGuard(const ExitGuard&) = delete;
  ExitGuard& operator=(const ExitGuard&) = delete;
  ~ExitGuard() {
    if (gettid() == getpid()) drain_all();
  }
};

}  // namespace

void BatchedQueue::start() {
  std::thread([this] { feed_device(); }).detach();
  auto* started = new Started{this, getpid(), last_started};
  while (!last_started.compare_exchange_weak(started->earlier, started)) std::this_thread::yield();
  std::atexit(drain_all);
}

std::unique_lock<std::mutex> BatchedQueue::open_batch() {
  thread_local const ExitGuard guard;
  std::unique_lock lock(mutex_);
  if (commands_ == max_commands) submit_open();
  if (failure_) std::rethrow_exception(failure_);
  if (commands_ == 0) {
    try {
      if (submitted_ >= finished_ + max_batches) await(submitted_ + 1 - max_batches);
    } catch (const Error&) {
      note_failure();
      throw;
    }
    begin(submitted_ + 1);
    opened_.notify_one();
  }
  ++commands_;
  return lock;
}

// A batch that could not be submitted leaves the earlier ones running, and their memory in use.
void BatchedQueue::wait() {
  std::unique_lock lock(mutex_);
  submit_open();
  if (const std::uint64_t last = submitted_; last > finished_) {
    await_unlocked(lock, last);
    finished_ = std::max(finished_, last);
  }
  if (failure_) std::rethrow_exception(failure_);
}

void BatchedQueue::drain() noexcept try { wait(); } catch (const Error&) {
  return;  // the next call throws it again
}

// A device may report its loss only once, and then let later waits succeed over memory that is undefined.
void BatchedQueue::note_failure() {
  if (!failure_) failure_ = std::current_exception();
}

void BatchedQueue::await_unlocked(std::unique_lock<std::mutex>& lock, std::uint64_t batch) {
  lock.unlock();
  try {
    await(batch);
    lock.lock();
  } catch (const Error&) {
    lock.lock();
    note_failure();
  }
}

void BatchedQueue::submit_open() {
  if (commands_ == 0) return;
  commands_ = 0;
  try {
    submit(submitted_ + 1);
    ++submitted_;
  } catch (const Error&) {
    note_failure();
  }
}

// One batch runs while the next waits behind it, so the device never idles for a submission.
void BatchedQueue::feed_device() {
  std::unique_lock lock(mutex_);
  while (!failure_) {
    opened_.wait(lock, [this] { return commands_ > 0; });
    const std::uint64_t last = submitted_;
    if (last > finished_ + 1) await_unlocked(lock, last - 1);
    if (submitted_ == last) submit_open();
  }
}

}  // namespace ingot::runtime
