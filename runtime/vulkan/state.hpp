// What the driver and its kernels share.
#pragma once
#include "runtime/vulkan/clock.hpp"

namespace ingot::runtime::vulkan {

/// Copies go through host memory of this size. Each piece ends in a wait, which this much hides.
inline constexpr std::size_t staging_bytes = std::size_t{16} << 20;

struct State {
  Gpu gpu;
  Memory memory{gpu};
  Allocation staging = memory.allocate(staging_bytes, Memory::Kind::Host);
  Queue queue{gpu, memory};  // after all that can fail, since it starts a thread
  Clock clock{gpu, queue};
};

}  // namespace ingot::runtime::vulkan
