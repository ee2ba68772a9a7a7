#include "runtime/vulkan/api.hpp"

namespace ingot::runtime::vulkan {
namespace {

std::string describe(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "the host is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "the device is out of memory";
    case VK_ERROR_INITIALIZATION_FAILED: return "the driver failed to initialize";
    case VK_ERROR_DEVICE_LOST: return "the device was lost";
    case VK_ERROR_LAYER_NOT_PRESENT: return "a layer that the environment asks for could not be loaded";
    case VK_ERROR_INCOMPATIBLE_DRIVER: return "no Vulkan driver is installed";
    case VK_ERROR_EXTENSION_NOT_PRESENT:
    case VK_ERROR_FEATURE_NOT_PRESENT: return "the driver refused a feature that it lists";
    case VK_ERROR_TOO_MANY_OBJECTS: return "the driver has too many objects of that kind";
    case VK_ERROR_INVALID_SHADER_NV: return "the driver's compiler refused it";
    case VK_ERROR_UNKNOWN: return "the driver failed, and does not say why (VK_ERROR_UNKNOWN)";
    default: return fmt::format("VkResult {}", static_cast<int>(result));
  }
}

Api open() {
  Api opened{open_library("vulkan", {"libvulkan.so.1", INGOT_VULKAN_LIBRARIES "/libvulkan.so.1"},
                          "Is the Vulkan loader installed?")};
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "ingot", .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  const VkResult result = opened.vkCreateInstance(&info, nullptr, &opened.instance);
  if (result != VK_SUCCESS) fail(Error::Kind::Device, "vulkan is not available: {}", describe(result));
  return opened;
}

}  // namespace

const Api& api() {
  static const Api& instance = *new Api(open());
  return instance;
}

void check(VkResult result, const char* action, std::string_view subject) {
  if (result == VK_SUCCESS) return;
  const bool lacks_memory = result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY;
  fail(lacks_memory ? Error::Kind::OutOfMemory : Error::Kind::Device, "vulkan: could not {}{}{}: {}", action,
       subject.empty() ? "" : " ", subject, describe(result));
}

}  // namespace ingot::runtime::vulkan
