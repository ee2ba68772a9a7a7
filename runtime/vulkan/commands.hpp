// Records into one command buffer, with a barrier wherever a command must wait for an earlier one.
#pragma once
#include "runtime/hazards.hpp"
#include "runtime/vulkan/memory.hpp"

namespace ingot::runtime::vulkan {

struct Launch {
  VkPipeline pipeline = nullptr;
  std::int64_t workgroups = 0;
  std::span<std::uint32_t> arguments;  ///< a block of a codegen::shader::ArgumentLayout, which recording overwrites
  std::span<const Use> uses;
};

/// Room for one timestamp.
struct Query {
  VkQueryPool pool;
  std::uint32_t index;
};

class Commands {
 public:
  /// A batch is submitted once. A recording is executed by batches, by any number at a time.
  enum class Kind : bool { Batch, Recording };

  /// Every pipeline has `layout`. Arguments that do not fit its push constants go through `spill`.
  Commands(const Gpu& gpu, VkPipelineLayout layout, const Allocation& spill)
      : gpu_(gpu), layout_(layout), spill_(spill) {}

  void begin(VkCommandBuffer buffer, Kind kind);
  void dispatch(Launch launch);
  void copy(const Allocation& from, const Allocation& to, const VkBufferCopy& region);
  void execute(VkCommandBuffer recording);
  /// Notes the time when all earlier commands are done, and before any later one begins.
  void stamp(Query query);
  /// All that was recorded is ordered before whatever comes next.
  VkCommandBuffer end();

 private:
  void barrier(VkPipelineStageFlags later_stages = 0, VkAccessFlags later_accesses = 0);
  std::span<std::uint32_t> spill(std::span<std::uint32_t> arguments);

  const Gpu& gpu_;
  VkPipelineLayout layout_;
  Allocation spill_;

  VkCommandBuffer buffer_ = nullptr;
  Kind kind_ = Kind::Batch;
  VkPipeline bound_ = nullptr;
  Hazards hazards_;
};

}  // namespace ingot::runtime::vulkan
