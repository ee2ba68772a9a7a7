#include "runtime/vulkan/queue.hpp"

#include <thread>

#include "codegen/shader/arguments.hpp"

namespace ingot::runtime::vulkan {
namespace {

constexpr std::chrono::microseconds poll_interval{20};
// After this long, the time to wake no longer matters.
constexpr std::chrono::milliseconds longest_polling{100};

VkSemaphore create_timeline(const Gpu& gpu) {
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, .pNext = &type};
  VkSemaphore semaphore = nullptr;
  check(api().vkCreateSemaphore(gpu.device, &info, nullptr, &semaphore), "create a semaphore");
  return semaphore;
}

VkPipelineLayout create_layout(const Gpu& gpu) {
  const VkPushConstantRange range{.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
                                  .size = static_cast<std::uint32_t>(gpu.features.max_inline_argument_bytes)};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &range};
  VkPipelineLayout layout = nullptr;
  check(api().vkCreatePipelineLayout(gpu.device, &info, nullptr, &layout), "create a pipeline layout");
  return layout;
}

VkCommandPool create_pool(const Gpu& gpu) {
  const VkCommandPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                     .queueFamilyIndex = gpu.queue_family};
  VkCommandPool pool = nullptr;
  check(api().vkCreateCommandPool(gpu.device, &info, nullptr, &pool), "create a command pool");
  return pool;
}

}  // namespace

Queue::Queue(const Gpu& gpu, Memory& memory)
    : gpu_(gpu),
      timeline_(create_timeline(gpu)),
      layout_(create_layout(gpu)),
      pool_(create_pool(gpu)),
      batch_(gpu, layout_, memory.allocate(sizeof(codegen::shader::ArgumentLayout::Block), Memory::Kind::Device)),
      recorder_(batch_) {
  api().vkGetDeviceQueue(gpu.device, gpu.queue_family, 0, &queue_);
  for (VkCommandBuffer& buffer : ring_) buffer = allocate(VK_COMMAND_BUFFER_LEVEL_PRIMARY);
  start();
}

void Queue::dispatch(const Launch& launch) {
  const std::unique_lock lock = open_batch();
  batch_.dispatch(launch);
}

void Queue::copy(const Allocation& from, const Allocation& to, const VkBufferCopy& region) {
  const std::unique_lock lock = open_batch();
  batch_.copy(from, to, region);
}

void Queue::execute(Recording& recording, const std::function<void(Commands&)>& record) {
  const std::unique_lock lock = open_batch();
  if (recording == nullptr) {
    Recording fresh = blank_recording();
    recorder_.begin(fresh.get(), Commands::Kind::Recording);
    record(recorder_);
    recorder_.end();
    recording = std::move(fresh);
  }
  batch_.execute(recording.get());
}

std::uint64_t Queue::stamp(Query query) {
  const std::unique_lock lock = open_batch();
  batch_.stamp(query);
  return last_begun_;
}

// A device that is lost runs nothing any more. Other failures say nothing of its work.
bool Queue::has_finished(std::uint64_t batch) const {
  std::uint64_t finished = 0;
  const VkResult result = api().vkGetSemaphoreCounterValue(gpu_.device, timeline_, &finished);
  return result == VK_ERROR_DEVICE_LOST || (result == VK_SUCCESS && finished >= batch);
}

VkCommandBuffer Queue::allocate(VkCommandBufferLevel level) const {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = pool_,
                                         .level = level,
                                         .commandBufferCount = 1};
  VkCommandBuffer buffer = nullptr;
  check(api().vkAllocateCommandBuffers(gpu_.device, &info, &buffer), "allocate a command buffer");
  return buffer;
}

Queue::Recording Queue::blank_recording() {
  const std::scoped_lock lock(retired_mutex_);
  if (retired_.empty() || retired_.front().last_batch + max_batches > last_begun_) {
    return {allocate(VK_COMMAND_BUFFER_LEVEL_SECONDARY), {this}};
  }
  VkCommandBuffer finished = retired_.front().recording;
  retired_.pop_front();
  return {finished, {this}};
}

void Queue::retire(VkCommandBuffer recording) noexcept {
  const std::scoped_lock lock(retired_mutex_);
  retired_.push_back({recording, last_begun_});
}

void Queue::begin(std::uint64_t batch) {
  batch_.begin(ring_[batch % ring_.size()], Commands::Kind::Batch);
  const std::scoped_lock lock(retired_mutex_);
  last_begun_ = batch;
}

void Queue::submit(std::uint64_t batch) {
  VkCommandBuffer commands = batch_.end();
  const VkTimelineSemaphoreSubmitInfo value{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                            .signalSemaphoreValueCount = 1,
                                            .pSignalSemaphoreValues = &batch};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &value,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands,
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &timeline_};
  check(api().vkQueueSubmit(queue_, 1, &info, nullptr), "submit commands");
}

// NVIDIA's driver can take a quarter of a millisecond to wake a thread that waits, so this polls first. But only a
// call that blocks is sure to notice a device that is lost.
void Queue::await(std::uint64_t batch) {
  const auto deadline = std::chrono::steady_clock::now() + longest_polling;
  while (!gpu_.is_software && !has_finished(batch) && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(poll_interval);
  }
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &timeline_,
                                 .pValues = &batch};
  check(api().vkWaitSemaphores(gpu_.device, &info, UINT64_MAX), "finish the queued work");
}

}  // namespace ingot::runtime::vulkan
