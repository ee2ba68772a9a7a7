// Timestamps in the queue, for profiles.
#pragma once
#include <mutex>
#include <vector>

#include "runtime/driver.hpp"
#include "runtime/vulkan/queue.hpp"

namespace ingot::runtime::vulkan {

class Clock {
 public:
  Clock(const Gpu& gpu, Queue& queue) : gpu_(gpu), queue_(queue) {}

  /// Null if the queue has no timestamps.
  std::unique_ptr<Stamp> stamp();

 private:
  class Reading;

  Query take_query();

  const Gpu& gpu_;
  Queue& queue_;
  std::mutex mutex_;
  std::vector<Query> free_;
};

}  // namespace ingot::runtime::vulkan
