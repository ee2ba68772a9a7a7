// Times commands by the device's own clock, for INGOT_VULKAN_TIMES.
#pragma once
#include <functional>
#include <mutex>

#include "runtime/vulkan/queue.hpp"

namespace ingot::runtime::vulkan {

class Stopwatch {
 public:
  /// Throws an Argument error if the queue has no clock.
  explicit Stopwatch(const Gpu& gpu);

  /// The seconds between the two timestamps that `record` has written to the pool. Waits for them.
  double time(Queue& queue, const std::function<void(VkQueryPool)>& record);

 private:
  const Gpu& gpu_;
  VkQueryPool stamps_ = nullptr;
  std::mutex mutex_;
};

/// Null unless the environment asks for times.
std::unique_ptr<Stopwatch> stopwatch_if_wanted(const Gpu& gpu);

}  // namespace ingot::runtime::vulkan
