// Chooses a physical device, learns what it can do, and opens it.
#pragma once
#include <string>

#include "runtime/vulkan/api.hpp"
#include "runtime/vulkan/compiler.hpp"

namespace ingot::runtime::vulkan {

struct Gpu {
  VkPhysicalDevice physical = nullptr;
  VkDevice device = nullptr;
  std::uint32_t queue_family = 0;

  std::string name;
  bool is_software = false;
  bool has_f16 = false;              ///< arithmetic, whatever its rounding
  std::uint32_t max_workgroups = 0;  ///< in one dispatch
  std::uint64_t max_buffer_bytes = 0;
  std::uint32_t clock_bits = 0;  ///< of a timestamp
  double seconds_per_tick = 0;

  ir::Target target;
  codegen::shader::Features features;
};

/// Devices are numbered from the fastest kind down, with software renderers last. Those that lack something that ingot
/// needs have no number.
Gpu open_gpu(int ordinal);

}  // namespace ingot::runtime::vulkan
