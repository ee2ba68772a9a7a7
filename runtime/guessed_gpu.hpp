// What Vulkan and WebGPU do not tell of a GPU. These are the figures of a middling one.
#pragma once

namespace ingot::runtime {

inline constexpr int discrete_processors = 48, integrated_processors = 12;
inline constexpr double bytes_per_processor_second = 2.2e10;
inline constexpr double instructions_per_processor_second = 2.2e11;
inline constexpr double matrix_operations_per_processor_second = 2e12;

}  // namespace ingot::runtime
