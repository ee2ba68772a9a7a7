#include "runtime/vulkan/matrices.hpp"

#include <algorithm>
#include <array>

namespace ingot::runtime::vulkan {
namespace {

using Shape = VkCooperativeMatrixPropertiesKHR;

// The schedules' tiles are multiples of these.
constexpr std::uint32_t min_extent = 8, max_extent = 16;

std::vector<Shape> list_shapes(VkPhysicalDevice physical) {
  const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      api().vkGetInstanceProcAddr(api().instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  const Shape blank{.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR, .scope = VK_SCOPE_SUBGROUP_KHR};
  return enumerate_as(blank, list, physical);
}

std::array<std::uint32_t, 3> extents(const Shape& shape) { return {shape.MSize, shape.NSize, shape.KSize}; }

bool multiplies(const Shape& shape, VkComponentTypeKHR factor) {
  const auto suits = [](std::uint32_t extent) { return extent == min_extent || extent == max_extent; };
  return shape.scope == VK_SCOPE_SUBGROUP_KHR && shape.AType == factor && shape.BType == factor &&
         shape.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && shape.ResultType == VK_COMPONENT_TYPE_FLOAT32_KHR &&
         shape.saturatingAccumulation == VK_FALSE && std::ranges::all_of(extents(shape), suits);
}

}  // namespace

ir::MatrixUnit find_matrix_unit(VkPhysicalDevice physical) {
  const std::vector<Shape> shapes = list_shapes(physical);
  std::array<std::uint32_t, 3> best{};
  for (const Shape& shape : shapes) {
    if (multiplies(shape, VK_COMPONENT_TYPE_FLOAT16_KHR)) best = std::max(best, extents(shape));
  }
  const auto serves_bf16 = [&](const Shape& shape) {
    return multiplies(shape, VK_COMPONENT_TYPE_BFLOAT16_KHR) && extents(shape) == best;
  };
  return {.rows = static_cast<int>(best[0]),
          .columns = static_cast<int>(best[1]),
          .depth = static_cast<int>(best[2]),
          .takes_bf16 = std::ranges::any_of(shapes, serves_bf16)};
}

}  // namespace ingot::runtime::vulkan
