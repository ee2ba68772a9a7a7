#include "runtime/vulkan/kernel.hpp"

#include <cstring>

#include "codegen/glsl/emit.hpp"

namespace ingot::runtime::vulkan {
namespace {

VkPipeline create_pipeline(const State& state, const kir::Kernel& kernel, const Binary& binary) {
  const VkShaderModuleCreateInfo code{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = binary.code.size(),
                                      .pCode = reinterpret_cast<const std::uint32_t*>(binary.code.data())};
  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .pName = "main"},
                                   .layout = state.queue.layout()};
  if (codegen::glsl::needs_full_subgroups(kernel, state.gpu.target)) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  check(api().vkCreateShaderModule(state.gpu.device, &code, nullptr, &info.stage.module), "load", kernel.name);
  VkPipeline pipeline = nullptr;
  const VkResult result = api().vkCreateComputePipelines(state.gpu.device, nullptr, 1, &info, nullptr, &pipeline);
  api().vkDestroyShaderModule(state.gpu.device, info.stage.module, nullptr);
  check(result, "load", kernel.name);
  return pipeline;
}

// A module's capabilities follow its header, two words each.
bool declares(const Binary& binary, std::uint32_t capability) {
  constexpr std::size_t header_words = 5;
  constexpr std::uint32_t op_capability = 2 << 16 | 17;
  const auto* word = reinterpret_cast<const std::uint32_t*>(binary.code.data()) + header_words;
  while (word[0] == op_capability && word[1] != capability) word += 2;
  return word[0] == op_capability;
}

}  // namespace

void check_demands(const kir::Kernel& kernel, const Binary& binary, const Gpu& gpu) {
  if (kernel.workgroup_size > gpu.target.max_workgroup_size) {
    fail(Error::Kind::Unsupported, "its kernel has workgroups of {} threads, and those of {} have at most {}",
         kernel.workgroup_size, gpu.name, gpu.target.max_workgroup_size);
  }
  struct Capability {
    std::uint32_t number;
    const char* name;
    bool is_enabled;
  };
  for (const auto [number, name, is_enabled] : std::to_array<Capability>({
           {9, "f16 arithmetic", gpu.has_f16},
           {10, "f64", gpu.features.f64},
           {12, "64-bit atomics", gpu.features.wide_atomics},
           {6022, "cooperative matrices", gpu.target.matrix.rows > 0},
           {6033, "atomic addition of f32", gpu.features.f32_atomics},
           {6034, "atomic addition of f64", false},
       })) {
    if (is_enabled || !declares(binary, number)) continue;
    fail(Error::Kind::Unsupported, "its kernel needs {}, which is not enabled on {}", name, gpu.name);
  }
}

VulkanKernel::VulkanKernel(State& state, const kir::Kernel& kernel, const Binary& binary)
    : state_(state),
      parameters_(kernel.parameters),
      layout_(kernel, codegen::shader::ArgumentLayout::Buffers::Addressed),
      pipeline_(create_pipeline(state, kernel, binary)) {}

VulkanKernel::~VulkanKernel() {
  state_.queue.drain();
  api().vkDestroyPipeline(state_.gpu.device, pipeline_, nullptr);
}

void VulkanKernel::launch(std::int64_t workgroups, std::span<const std::uint64_t> arguments) const {
  if (workgroups == 0) return;
  Packed packed;
  state_.queue.dispatch(pack(workgroups, arguments, packed));
}

void VulkanKernel::record(Commands& commands, std::int64_t workgroups, std::span<const std::uint64_t> arguments) const {
  Packed packed;
  commands.dispatch(pack(workgroups, arguments, packed));
}

Launch VulkanKernel::pack(std::int64_t workgroups, std::span<const std::uint64_t> arguments, Packed& packed) const {
  layout_.pack(arguments, packed.block);
  std::size_t count = 0;
  for (int i = 0; i < std::ssize(parameters_); ++i) {
    if (parameters_[i].is_flag) {
      const VkDeviceAddress address = state_.memory.address_of_mapped(arguments[i]);
      std::memcpy(&packed.block[layout_.word_of(i)], &address, sizeof address);
    } else if (parameters_[i].is_buffer) {
      packed.uses[count++] = {arguments[i], parameters_[i].written};
    }
  }
  return {pipeline_, workgroups, std::span(packed.block).first(layout_.words()), std::span(packed.uses).first(count)};
}

}  // namespace ingot::runtime::vulkan
