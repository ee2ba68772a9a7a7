// A compute pipeline, and how its arguments reach it.
#pragma once
#include "codegen/shader/arguments.hpp"
#include "runtime/driver.hpp"
#include "runtime/vulkan/state.hpp"

namespace ingot::runtime::vulkan {

/// Throws an Unsupported error if a user's kernel asks for more than the device gives, which Vulkan leaves undefined.
void check_demands(const kir::Kernel& kernel, const Binary& binary, const Gpu& gpu);

class VulkanKernel final : public LoadedKernel {
 public:
  VulkanKernel(State& state, const kir::Kernel& kernel, const Binary& binary);
  VulkanKernel(const VulkanKernel&) = delete;
  VulkanKernel& operator=(const VulkanKernel&) = delete;
  ~VulkanKernel() override;

  void launch(std::int64_t workgroups, std::span<const std::uint64_t> arguments) const override;
  void record(Commands& commands, std::int64_t workgroups, std::span<const std::uint64_t> arguments) const;

 private:
  /// What a Launch points to.
  struct Packed {
    codegen::shader::ArgumentLayout::Block block;
    std::array<Use, codegen::shader::ArgumentLayout::max_words / 2> uses;
  };
  Launch pack(std::int64_t workgroups, std::span<const std::uint64_t> arguments, Packed& packed) const;

  State& state_;
  std::vector<kir::Parameter> parameters_;
  codegen::shader::ArgumentLayout layout_;
  VkPipeline pipeline_;
};

}  // namespace ingot::runtime::vulkan
