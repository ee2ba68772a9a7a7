#include "runtime/cpu/threads.hpp"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <atomic>
#include <vector>

#include "ir/fail.hpp"
#include "runtime/cpu/memory.hpp"

namespace ingot::runtime::cpu {
namespace {

/// The calling thread's arena, so that a program's own limits on oneTBB hold.
class CallersArena : public Executor {
 public:
  int threads() const override { return tbb::this_task_arena::max_concurrency(); }

  // The caller holds its stream, so while it waits it must not pick up the host program's own TBB tasks. Nor is a
  // kernel cancelled with the group that the caller is a task of.
  void run(int count, const std::function<void(int)>& task) override {
    tbb::task_group_context group(tbb::task_group_context::isolated);
    tbb::this_task_arena::isolate([&] { tbb::parallel_for(0, count, task, tbb::static_partitioner(), group); });
  }
};

class OwnArena final : public CallersArena {
 public:
  explicit OwnArena(int threads) : threads_(threads), arena_(threads) {}

  int threads() const override { return threads_; }
  void run(int count, const std::function<void(int)>& task) override {
    tbb::this_task_arena::isolate([&] { arena_.execute([&] { CallersArena::run(count, task); }); });
  }

 private:
  int threads_;
  tbb::task_arena arena_;
};

/// The tasks of a launch. A thread takes those of its own share in order, and then helps with the others'. So
/// successive kernels give it the same part of a tensor, which is still in its caches.
class Shares {
 public:
  Shares(std::int64_t tasks, int threads) : shares_(threads) {
    for (int thread = 0; Share& share : shares_) {
      share.next.store(tasks * thread / threads, std::memory_order_relaxed);
      share.end = tasks * ++thread / threads;
    }
  }

  void work(int thread, const std::function<void(std::int64_t)>& task) {
    for (std::size_t turn = 0; turn < shares_.size(); ++turn) {
      auto& [next, end] = shares_[(thread + turn) % shares_.size()];
      if (next >= end) continue;
      for (std::int64_t number = next++; number < end; number = next++) task(number);
    }
  }

 private:
  struct alignas(cache_line_bytes) Share {
    std::atomic<std::int64_t> next;
    std::int64_t end = 0;
  };

  std::vector<Share> shares_;
};

// A flush knows what an Error leaves spoiled.
void run_on(Executor& executor, int count, const std::function<void(int)>& task) try {
  executor.run(count, task);
} catch (const std::exception& error) {
  fail(Error::Kind::Device, "cpu: the executor failed: {}", error.what());
}

}  // namespace

int core_count() { return tbb::info::default_concurrency(); }

void Threads::use(int count, std::shared_ptr<Executor> executor) {
  if (executor == nullptr && count == 0) executor = std::make_shared<CallersArena>();
  if (executor == nullptr) executor = std::make_shared<OwnArena>(std::min(count, core_count()));
  const std::scoped_lock lock(mutex_);
  executor_.swap(executor);
}

void Threads::share_out(std::int64_t tasks, const std::function<void(std::int64_t)>& task) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Executor> executor = executor_;
  lock.unlock();
  const int threads = std::max(1, static_cast<int>(std::min<std::int64_t>(tasks, executor->threads())));
  Shares shares(tasks, threads);
  std::atomic_flag has_failed;
  std::exception_ptr failure;
  const auto work = [&](int thread) {
    try {
      shares.work(thread, task);
    } catch (...) {
      if (!has_failed.test_and_set()) failure = std::current_exception();
    }
  };
  if (threads > 1) run_on(*executor, threads, std::cref(work));
  if (!failure) work(0);  // a pool that is cancelled may return with nothing run
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ingot::runtime::cpu
