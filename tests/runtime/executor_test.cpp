// The threads that run the cpu device's kernels.
#include <doctest/doctest.h>

#include <atomic>
#include <ctime>
#include <thread>

#include "ingot/ingot.hpp"
#include "tests/support/capabilities.hpp"
#include "tests/support/device.hpp"
#include "tests/support/process.hpp"

namespace ingot::test {
namespace {

class CountingExecutor final : public Executor {
 public:
  std::atomic<int> tasks = 0;
  bool refuses = false, is_cancelled = false;

  int threads() const override { return 3; }
  void run(int count, const std::function<void(int)>& task) override {
    if (refuses) throw std::runtime_error("the pool is shut down");
    if (is_cancelled) return;
    CHECK(count <= threads());
    tasks += count;
    in_parallel(count, count, task);
  }
};

// The factor differs each time, so that no buffer from the pool holds the answer already.
void run_a_large_kernel() {
  constexpr int size = (1 << 21) + 4;
  static int factor = 2;
  ++factor;
  CHECK((arange(size) % 7 * factor).to_vector<int>()[size - 2] == (size - 2) % 7 * factor);
}

std::ptrdiff_t thread_count() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

bool is_cpu_with_several_cores() {
  return device_is("cpu") && generates_kernels_here() && !is_described_as(" 1 threads");
}

TEST_CASE("count threads and idle" * doctest::test_suite("child") * doctest::skip()) {
  default_device().set_threads(1);
  run_a_large_kernel();
  CHECK(thread_count() == 1);
  default_device().set_threads(2);
  run_a_large_kernel();
  CHECK(thread_count() == 2);

  constexpr std::chrono::milliseconds pause{200};
  std::this_thread::sleep_for(pause);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(pause);
  CHECK(std::clock() - before < CLOCKS_PER_SEC / 100);
}

TEST_SUITE("runtime: executors") {
  TEST_CASE("the cpu device starts no more threads than it is given, and they sleep when there is no work") {
    if (!is_cpu_with_several_cores()) return say_skipped("this needs the cpu device, and two cores");
    const Outcome outcome = run_child("count threads and idle");
    CHECK_MESSAGE(outcome.passed(), outcome.output);
  }

  TEST_CASE("a caller's executor runs the kernels until it is taken back") {
    if (!is_cpu_with_several_cores()) return say_skipped("this needs the cpu device, and two cores");
    const auto executor = std::make_shared<CountingExecutor>();
    default_device().set_executor(executor);
    run_a_large_kernel();
    CHECK(executor->tasks.exchange(0) >= 2);

    executor->is_cancelled = true;
    run_a_large_kernel();

    executor->refuses = true;
    check_fails(Error::Kind::Device, "the pool is shut down", run_a_large_kernel);
    default_device().set_executor(nullptr);
    run_a_large_kernel();
    CHECK(executor->tasks == 0);
    CHECK(executor.use_count() == 1);
  }

  TEST_CASE("a negative count of threads, and threads for another device, are refused") {
    check_fails(Error::Kind::Argument, "negative", [] { default_device().set_threads(-1); });
    check_fails(Error::Kind::Unsupported, "not host", [] { Device("host").set_threads(2); });
  }
}

}  // namespace
}  // namespace ingot::test
