#include "runtime/jit/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace ingot::runtime {

void in_parallel(std::size_t count, const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < count; i = next++) task(i);
  };
  std::vector<std::future<void>> others;
  const std::size_t threads = std::min<std::size_t>(count, std::thread::hardware_concurrency());
  while (others.size() + 1 < threads) others.push_back(std::async(work));
  work();
  for (std::future<void>& other : others) other.get();
}

}  // namespace ingot::runtime
