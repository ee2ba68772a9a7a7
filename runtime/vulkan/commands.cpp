#include "runtime/vulkan/commands.hpp"

#include <utility>

#include "codegen/shader/arguments.hpp"

namespace ingot::runtime::vulkan {
namespace {

using codegen::shader::ArgumentLayout;

constexpr VkPipelineStageFlags stages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

}  // namespace

void Commands::begin(VkCommandBuffer buffer, Kind kind) {
  buffer_ = buffer;
  kind_ = kind;
  bound_ = nullptr;
  hazards_.clear();
  const VkCommandBufferInheritanceInfo nothing{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
  const VkCommandBufferUsageFlags usage =
      kind == Kind::Batch ? VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT : VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
  const VkCommandBufferBeginInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, .flags = usage, .pInheritanceInfo = &nothing};
  check(api().vkBeginCommandBuffer(buffer_, &info), "record commands");
}

void Commands::dispatch(Launch launch) {
  const bool fits = std::cmp_less_equal(launch.arguments.size_bytes(), gpu_.features.max_inline_argument_bytes);
  const std::span<std::uint32_t> pushed = fits ? launch.arguments : spill(launch.arguments);
  if (hazards_.needs_barrier(launch.uses)) barrier();
  if (std::exchange(bound_, launch.pipeline) != launch.pipeline)
    api().vkCmdBindPipeline(buffer_, VK_PIPELINE_BIND_POINT_COMPUTE, launch.pipeline);
  for (std::int64_t first = 0; first < launch.workgroups; first += gpu_.max_workgroups) {
    pushed[ArgumentLayout::first_workgroup_word] = static_cast<std::uint32_t>(first);
    api().vkCmdPushConstants(buffer_, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                             static_cast<std::uint32_t>(pushed.size_bytes()), pushed.data());
    const std::int64_t count = std::min<std::int64_t>(launch.workgroups - first, gpu_.max_workgroups);
    api().vkCmdDispatch(buffer_, static_cast<std::uint32_t>(count), 1, 1);
  }
}

void Commands::copy(const Allocation& from, const Allocation& to, const VkBufferCopy& region) {
  if (hazards_.needs_barrier(std::array{Use{from.address, false}, Use{to.address, true}})) barrier();
  api().vkCmdCopyBuffer(buffer_, from.buffer, to.buffer, 1, &region);
}

// A recording ends in a barrier, and leaves no pipeline bound.
void Commands::execute(VkCommandBuffer recording) {
  if (!hazards_.is_empty()) barrier();
  api().vkCmdExecuteCommands(buffer_, 1, &recording);
  hazards_.clear();
  bound_ = nullptr;
}

// The barrier of a batch also shows the host its downloads and flags.
VkCommandBuffer Commands::end() {
  if (kind_ == Kind::Batch) {
    barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
  } else {
    barrier();
  }
  check(api().vkEndCommandBuffer(buffer_), "record commands");
  return buffer_;
}

void Commands::barrier(VkPipelineStageFlags later_stages, VkAccessFlags later_accesses) {
  const VkMemoryBarrier memory{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = writes,
                               .dstAccessMask = reads | writes | later_accesses};
  api().vkCmdPipelineBarrier(buffer_, stages, stages | later_stages, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

void Commands::stamp(Query query) {
  if (!hazards_.is_empty()) barrier();
  hazards_.clear();
  api().vkCmdResetQueryPool(buffer_, query.pool, query.index, 1);
  api().vkCmdWriteTimestamp(buffer_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, query.pool, query.index);
}

// Gives what is left to push: the header, and the address of the rest.
std::span<std::uint32_t> Commands::spill(std::span<std::uint32_t> arguments) {
  barrier();  // the last kernel that spilled may still be reading
  api().vkCmdUpdateBuffer(buffer_, spill_.buffer, 0, arguments.size_bytes(), arguments.data());
  barrier();
  hazards_.clear();
  arguments[ArgumentLayout::header_words] = static_cast<std::uint32_t>(spill_.address);
  arguments[ArgumentLayout::header_words + 1] = static_cast<std::uint32_t>(spill_.address >> 32);
  return arguments.first(ArgumentLayout::header_words + 2);
}

}  // namespace ingot::runtime::vulkan
