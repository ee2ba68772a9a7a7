#include "runtime/vulkan/memory.hpp"

#include <algorithm>
#include <bit>

namespace ingot::runtime::vulkan {
namespace {

// A whole number of cache lines on every GPU.
constexpr VkDeviceSize alignment = 256;

VmaAllocationCreateInfo placement(Memory::Kind kind) {
  // Without the requirement, a full GPU would quietly go on in host memory, many times slower.
  if (kind == Memory::Kind::Device) {
    return {.usage = VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE, .requiredFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
  }
  return {.flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT | VMA_ALLOCATION_CREATE_MAPPED_BIT,
          .usage = VMA_MEMORY_USAGE_AUTO_PREFER_HOST,
          .requiredFlags = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT};
}

}  // namespace

Memory::Memory(const Gpu& gpu) : gpu_(gpu) {
  const VmaVulkanFunctions functions{.vkGetInstanceProcAddr = api().vkGetInstanceProcAddr,
                                     .vkGetDeviceProcAddr = api().vkGetDeviceProcAddr};
  const VmaAllocatorCreateInfo info{.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT,
                                    .physicalDevice = gpu.physical,
                                    .device = gpu.device,
                                    .pVulkanFunctions = &functions,
                                    .instance = api().instance,
                                    .vulkanApiVersion = VK_API_VERSION_1_3};
  check(vmaCreateAllocator(&info, &allocator_), "create an allocator");
}

std::optional<Allocation> Memory::try_allocate(std::size_t bytes, Kind kind) {
  if (bytes > gpu_.max_buffer_bytes) return std::nullopt;
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = std::max<VkDeviceSize>(bytes, 1),
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                         VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  const VmaAllocationCreateInfo wanted = placement(kind);
  Allocation allocation;
  VmaAllocationInfo placed{};
  const VkResult result = vmaCreateBufferWithAlignment(allocator_, &info, &wanted, alignment, &allocation.buffer,
                                                       &allocation.memory, &placed);
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY ||
      result == VK_ERROR_TOO_MANY_OBJECTS) {
    return std::nullopt;
  }
  check(result, "allocate memory");
  const VkBufferDeviceAddressInfo which{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                        .buffer = allocation.buffer};
  allocation.address = api().vkGetBufferDeviceAddress(gpu_.device, &which);
  if (kind == Kind::Host) allocation.mapped = placed.pMappedData;

  const std::scoped_lock lock(mutex_);
  allocations_[allocation.address] = allocation;
  if (kind == Kind::Host) mappings_[std::bit_cast<std::uintptr_t>(allocation.mapped)] = allocation.address;
  return allocation;
}

Allocation Memory::allocate(std::size_t bytes, Kind kind) {
  if (const std::optional<Allocation> allocation = try_allocate(bytes, kind)) return *allocation;
  fail(Error::Kind::OutOfMemory, "vulkan is out of memory: {} bytes are wanted for its own use", bytes);
}

void Memory::release(VkDeviceAddress address) {
  const std::scoped_lock lock(mutex_);
  const Allocation allocation = allocations_.extract(address).mapped();
  mappings_.erase(std::bit_cast<std::uintptr_t>(allocation.mapped));
  vmaDestroyBuffer(allocator_, allocation.buffer, allocation.memory);
}

Allocation Memory::find(VkDeviceAddress address) const {
  const std::scoped_lock lock(mutex_);
  const auto found = allocations_.find(address);
  ensure(found != allocations_.end(), "no Vulkan buffer starts at this address");
  return found->second;
}

VkDeviceAddress Memory::address_of_mapped(std::uintptr_t pointer) const {
  const std::scoped_lock lock(mutex_);
  const auto [start, address] = *std::prev(mappings_.upper_bound(pointer));
  return address + (pointer - start);
}

}  // namespace ingot::runtime::vulkan
