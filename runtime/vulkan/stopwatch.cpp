#include "runtime/vulkan/stopwatch.hpp"

#include <cstdlib>

namespace ingot::runtime::vulkan {

Stopwatch::Stopwatch(const Gpu& gpu) : gpu_(gpu) {
  if (gpu.clock_bits == 0) fail(Error::Kind::Argument, "INGOT_VULKAN_TIMES: {} has no timestamps", gpu.name);
  const VkQueryPoolCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 2};
  check(api().vkCreateQueryPool(gpu.device, &info, nullptr, &stamps_), "create a query pool");
}

double Stopwatch::time(Queue& queue, const std::function<void(VkQueryPool)>& record) {
  const std::scoped_lock lock(mutex_);
  record(stamps_);
  queue.wait();
  std::array<std::uint64_t, 2> ticks{};
  check(api().vkGetQueryPoolResults(gpu_.device, stamps_, 0, ticks.size(), sizeof ticks, ticks.data(), sizeof ticks[0],
                                    VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "read the timestamps");
  const std::uint64_t elapsed = (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - gpu_.clock_bits));
  return static_cast<double>(elapsed) * gpu_.seconds_per_tick;
}

std::unique_ptr<Stopwatch> stopwatch_if_wanted(const Gpu& gpu) {
  const char* found = std::getenv("INGOT_VULKAN_TIMES");
  const std::string_view text = found == nullptr ? "" : found;
  if (text.empty() || text == "0") return nullptr;
  if (text != "1") fail(Error::Kind::Argument, R"(INGOT_VULKAN_TIMES is "{}", but must be 0 or 1)", text);
  return std::make_unique<Stopwatch>(gpu);
}

}  // namespace ingot::runtime::vulkan
