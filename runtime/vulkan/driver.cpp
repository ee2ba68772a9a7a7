// The "vulkan" device.
#include "runtime/driver.hpp"

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "codegen/glsl/emit.hpp"
#include "runtime/plug_in.hpp"
#include "runtime/vulkan/stopwatch.hpp"

namespace ingot::runtime::vulkan {
namespace {

using codegen::shader::ArgumentLayout;

// Copies go through host memory of this size. Each piece ends in a wait, which this much hides.
constexpr std::size_t staging_bytes = std::size_t{16} << 20;
constexpr std::size_t max_parameters = ArgumentLayout::max_words / 2;

VkPipelineCache create_pipeline_cache(const Gpu& gpu) {
  const VkPipelineCacheCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO};
  VkPipelineCache cache = nullptr;
  check(api().vkCreatePipelineCache(gpu.device, &info, nullptr, &cache), "create a pipeline cache");
  return cache;
}

std::unique_ptr<Stopwatch> stopwatch_if_wanted(const Gpu& gpu) {
  const char* found = std::getenv("INGOT_VULKAN_TIMES");
  const std::string_view text = found == nullptr ? "" : found;
  if (text.empty() || text == "0") return nullptr;
  if (text != "1") fail(Error::Kind::Argument, R"(INGOT_VULKAN_TIMES is "{}", but must be 0 or 1)", text);
  return std::make_unique<Stopwatch>(gpu);
}

/// What the driver and its kernels share.
struct State {
  Gpu gpu;
  std::unique_ptr<Stopwatch> stopwatch = stopwatch_if_wanted(gpu);
  Memory memory{gpu};
  Allocation staging = memory.allocate(staging_bytes, Memory::Kind::Host);
  VkPipelineCache pipelines = create_pipeline_cache(gpu);
  Queue queue{gpu, memory};  // last, since it starts a thread
};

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
  const VkResult result =
      api().vkCreateComputePipelines(state.gpu.device, state.pipelines, 1, &info, nullptr, &pipeline);
  api().vkDestroyShaderModule(state.gpu.device, info.stage.module, nullptr);
  check(result, "load", kernel.name);
  return pipeline;
}

class VulkanKernel final : public LoadedKernel {
 public:
  VulkanKernel(State& state, const kir::Kernel& kernel, const Binary& binary)
      : state_(state),
        name_(kernel.name),
        parameters_(kernel.parameters),
        layout_(kernel, ArgumentLayout::Buffers::Addressed),
        pipeline_(create_pipeline(state, kernel, binary)) {}
  VulkanKernel(const VulkanKernel&) = delete;
  VulkanKernel& operator=(const VulkanKernel&) = delete;

  ~VulkanKernel() override {
    state_.queue.drain();
    api().vkDestroyPipeline(state_.gpu.device, pipeline_, nullptr);
  }

  void launch(std::int64_t workgroups, std::span<const std::uint64_t> arguments) const override {
    if (workgroups == 0) return;
    ArgumentLayout::Block block;
    layout_.pack(arguments, block);
    std::array<Use, max_parameters> uses;
    std::size_t count = 0;
    for (int i = 0; i < std::ssize(parameters_); ++i) {
      if (parameters_[i].is_flag) {
        const VkDeviceAddress address = state_.memory.address_of_mapped(arguments[i]);
        std::memcpy(&block[layout_.word_of(i)], &address, sizeof address);
      } else if (parameters_[i].is_buffer) {
        uses[count++] = {arguments[i], parameters_[i].written};
      }
    }
    const auto dispatch = [&](VkQueryPool stamps) {
      state_.queue.dispatch(pipeline_, workgroups, std::span(block).first(layout_.words()),
                            std::span(uses).first(count), stamps);
    };
    if (state_.stopwatch == nullptr) return dispatch(nullptr);
    const double seconds = state_.stopwatch->time(state_.queue, dispatch);
    std::fputs(fmt::format("ingot: {} took {:.1f} us\n", name_, seconds * 1e6).c_str(), stderr);
  }

 private:
  State& state_;
  std::string name_;
  std::vector<kir::Parameter> parameters_;
  ArgumentLayout layout_;
  VkPipeline pipeline_;
};

class VulkanDriver final : public Driver {
 public:
  explicit VulkanDriver(Gpu gpu) : state_{std::move(gpu)} {}

  std::string description() const override { return state_.gpu.name; }
  bool is_software() const override { return state_.gpu.is_software; }
  const ir::Target& target() const override { return state_.gpu.target; }
  bool computes(DType dtype) const override { return dtype != DType::F64 || state_.gpu.features.f64; }

  bool accelerates(DType dtype) const override {
    return computes(dtype) &&
           (dtype == DType::F32 || dtype == DType::F64 || dtype == DType::I32 || dtype == DType::U32);
  }

  void* allocate(std::size_t bytes) override {
    const std::optional<Allocation> allocation = state_.memory.try_allocate(bytes, Memory::Kind::Device);
    return allocation ? std::bit_cast<void*>(allocation->address) : nullptr;
  }

  void release(void* memory) noexcept override {
    state_.queue.drain();
    state_.memory.release(std::bit_cast<VkDeviceAddress>(memory));
  }

  std::uint32_t* allocate_flags(std::size_t count) override {
    auto* flags =
        static_cast<std::uint32_t*>(state_.memory.allocate(count * sizeof(std::uint32_t), Memory::Kind::Host).mapped);
    std::fill_n(flags, count, 0);
    return flags;
  }

  void upload(void* to, std::span<const std::byte> from) override {
    const std::scoped_lock lock(staging_mutex_);
    for (std::size_t done = 0; done < from.size(); done += staging_bytes) {
      const std::size_t bytes = std::min(staging_bytes, from.size() - done);
      std::memcpy(state_.staging.mapped, &from[done], bytes);
      state_.queue.copy(state_.staging, find(to), {.dstOffset = done, .size = bytes});
      wait();
    }
  }

  void download(std::span<std::byte> to, const void* from) override {
    const std::scoped_lock lock(staging_mutex_);
    if (to.empty()) wait();
    for (std::size_t done = 0; done < to.size(); done += staging_bytes) {
      const std::size_t bytes = std::min(staging_bytes, to.size() - done);
      state_.queue.copy(find(from), state_.staging, {.srcOffset = done, .size = bytes});
      wait();
      std::memcpy(&to[done], state_.staging.mapped, bytes);
    }
  }

  void wait() override { state_.queue.wait(); }

  Binary compile(const kir::Kernel& kernel, bool with_listings) override {
    return vulkan::compile(kernel, state_.gpu.target, state_.gpu.features, with_listings);
  }

  std::unique_ptr<LoadedKernel> load(const kir::Kernel& kernel, const Binary& binary) override {
    return std::make_unique<VulkanKernel>(state_, kernel, binary);
  }

 private:
  Allocation find(const void* memory) const { return state_.memory.find(std::bit_cast<VkDeviceAddress>(memory)); }

  State state_;
  std::mutex staging_mutex_;
};

}  // namespace
}  // namespace ingot::runtime::vulkan

ingot::runtime::Driver* ingot_open_driver(int ordinal) {
  namespace vulkan = ingot::runtime::vulkan;
  vulkan::require_compiler();
  return new vulkan::VulkanDriver(vulkan::open_gpu(ordinal));
}

ingot::runtime::CrossCompiler ingot_open_compiler() {
  namespace vulkan = ingot::runtime::vulkan;
  vulkan::require_compiler();
  return [](const ingot::kir::Kernel& kernel, const ingot::ir::Target& target) {
    return vulkan::compile(kernel, target, {}, true);
  };
}
