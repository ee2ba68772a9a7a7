// Repeated plans, as command buffers that are recorded once.
#pragma once
#include "runtime/driver.hpp"
#include "runtime/vulkan/queue.hpp"

namespace ingot::runtime::vulkan {

/// The kernels are VulkanKernels of this queue's device.
std::unique_ptr<Replay> make_replay(Queue& queue, std::span<const Dispatch> dispatches);

}  // namespace ingot::runtime::vulkan
