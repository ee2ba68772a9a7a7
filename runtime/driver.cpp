#include "runtime/driver.hpp"

#include <chrono>

namespace ingot::runtime {

double Driver::time(const std::function<void()>& queue_work) {
  wait();
  const auto start = std::chrono::steady_clock::now();
  queue_work();
  wait();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace ingot::runtime
