// The device's queue: a ring of command buffers, and a timeline semaphore that counts them off.
#pragma once
#include <deque>
#include <functional>
#include <memory>

#include "runtime/batched_queue.hpp"
#include "runtime/vulkan/commands.hpp"

namespace ingot::runtime::vulkan {

class Queue final : public BatchedQueue {
  struct Retire {
    Queue* queue;
    void operator()(VkCommandBuffer recording) const noexcept { queue->retire(recording); }
  };

 public:
  /// Commands that can be queued again and again. It may be destroyed while they are.
  using Recording = std::unique_ptr<VkCommandBuffer_T, Retire>;

  Queue(const Gpu& gpu, Memory& memory);

  /// Every pipeline has this layout: push constants, and no descriptors.
  VkPipelineLayout layout() const { return layout_; }

  void dispatch(const Launch& launch);
  void copy(const Allocation& from, const Allocation& to, const VkBufferCopy& region);
  /// Queues a recording. `record` fills it first if it is null.
  void execute(Recording& recording, const std::function<void(Commands&)>& record);
  /// Returns the batch that holds it.
  std::uint64_t stamp(Query query);
  bool has_finished(std::uint64_t batch) const;

 private:
  struct Retired {
    VkCommandBuffer recording;
    std::uint64_t last_batch;  // that may execute it
  };

  void begin(std::uint64_t batch) override;
  void submit(std::uint64_t batch) override;
  void await(std::uint64_t batch) override;

  VkCommandBuffer allocate(VkCommandBufferLevel level) const;
  Recording blank_recording();
  void retire(VkCommandBuffer recording) noexcept;

  const Gpu& gpu_;
  VkQueue queue_ = nullptr;
  VkSemaphore timeline_;
  VkPipelineLayout layout_;
  VkCommandPool pool_;  // recording uses it, so all of that is done while a batch is held open
  std::array<VkCommandBuffer, max_batches> ring_{};
  Commands batch_, recorder_;

  std::mutex retired_mutex_;  // for these two
  std::deque<Retired> retired_;
  std::uint64_t last_begun_ = 0;
};

}  // namespace ingot::runtime::vulkan
