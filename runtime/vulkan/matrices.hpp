// Chooses among the shapes of a device's cooperative matrices.
#pragma once
#include "ir/target.hpp"
#include "runtime/vulkan/api.hpp"

namespace ingot::runtime::vulkan {

/// The largest shape in which a subgroup multiplies F16 and sums in F32, if there is one. The device must have
/// VK_KHR_cooperative_matrix.
ir::MatrixUnit find_matrix_unit(VkPhysicalDevice physical);

}  // namespace ingot::runtime::vulkan
