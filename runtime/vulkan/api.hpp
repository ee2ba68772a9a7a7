// The part of Vulkan that ingot uses, and the process's one instance.
#pragma once
#include <vulkan/vulkan_core.h>

#include <string_view>
#include <type_traits>
#include <vector>

#include "runtime/library.hpp"

namespace ingot::runtime::vulkan {

struct Api {
  Library library;
  INGOT_IMPORT(vkGetInstanceProcAddr);
  INGOT_IMPORT(vkGetDeviceProcAddr);
  INGOT_IMPORT(vkCreateInstance);
  INGOT_IMPORT(vkEnumeratePhysicalDevices);
  INGOT_IMPORT(vkEnumerateDeviceExtensionProperties);
  INGOT_IMPORT(vkGetPhysicalDeviceProperties);
  INGOT_IMPORT(vkGetPhysicalDeviceProperties2);
  INGOT_IMPORT(vkGetPhysicalDeviceFeatures2);
  INGOT_IMPORT(vkGetPhysicalDeviceQueueFamilyProperties);
  INGOT_IMPORT(vkCreateDevice);
  INGOT_IMPORT(vkGetDeviceQueue);
  INGOT_IMPORT(vkGetBufferDeviceAddress);
  INGOT_IMPORT(vkCreateSemaphore);
  INGOT_IMPORT(vkWaitSemaphores);
  INGOT_IMPORT(vkGetSemaphoreCounterValue);
  INGOT_IMPORT(vkQueueSubmit);
  INGOT_IMPORT(vkCreateCommandPool);
  INGOT_IMPORT(vkAllocateCommandBuffers);
  INGOT_IMPORT(vkBeginCommandBuffer);
  INGOT_IMPORT(vkEndCommandBuffer);
  INGOT_IMPORT(vkCreateShaderModule);
  INGOT_IMPORT(vkDestroyShaderModule);
  INGOT_IMPORT(vkCreatePipelineLayout);
  INGOT_IMPORT(vkCreateComputePipelines);
  INGOT_IMPORT(vkDestroyPipeline);
  INGOT_IMPORT(vkCmdBindPipeline);
  INGOT_IMPORT(vkCmdPushConstants);
  INGOT_IMPORT(vkCmdDispatch);
  INGOT_IMPORT(vkCmdExecuteCommands);
  INGOT_IMPORT(vkCmdPipelineBarrier);
  INGOT_IMPORT(vkCmdCopyBuffer);
  INGOT_IMPORT(vkCmdUpdateBuffer);
  INGOT_IMPORT(vkCreateQueryPool);
  INGOT_IMPORT(vkGetQueryPoolResults);
  INGOT_IMPORT(vkCmdResetQueryPool);
  INGOT_IMPORT(vkCmdWriteTimestamp);

  VkInstance instance = nullptr;
};

/// Opens the loader and the drivers at the first call. Throws a Device error that says what is missing.
const Api& api();

/// Throws "vulkan: could not ACTION SUBJECT: the cause", unless the call succeeded.
void check(VkResult result, const char* action, std::string_view subject = {});

/// Calls one of the functions that first count their results and then give them. Each starts as `blank`.
template <class Element>
std::vector<Element> enumerate_as(const Element& blank, const auto& function, auto... arguments) {
  std::uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<Element> elements(count, blank);
  if constexpr (std::is_void_v<decltype(function(arguments..., &count, nullptr))>) {
    function(arguments..., &count, elements.data());
  } else if (function(arguments..., &count, elements.data()) < VK_SUCCESS) {
    count = 0;  // what a failed call leaves is undefined
  }
  elements.resize(count);
  return elements;
}

template <class Element>
std::vector<Element> enumerate(const auto& function, auto... arguments) {
  return enumerate_as(Element{}, function, arguments...);
}

}  // namespace ingot::runtime::vulkan
