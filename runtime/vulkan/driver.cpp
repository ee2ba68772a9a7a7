// The "vulkan" device.
#include "runtime/driver.hpp"

#include <bit>
#include <cstring>

#include "codegen/user_kernel.hpp"
#include "runtime/plug_in.hpp"
#include "runtime/vulkan/kernel.hpp"
#include "runtime/vulkan/replay.hpp"

namespace ingot::runtime::vulkan {
namespace {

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
  std::unique_ptr<Stamp> stamp() override { return state_.clock.stamp(); }

  Binary compile(const kir::Kernel& kernel, bool with_listings) override {
    return vulkan::compile(kernel, state_.gpu.target, state_.gpu.features, with_listings);
  }

  std::unique_ptr<LoadedKernel> load(const kir::Kernel& kernel, const Binary& binary) override {
    return std::make_unique<VulkanKernel>(state_, kernel, binary);
  }

  std::unique_ptr<LoadedKernel> load_source(const codegen::UserKernel& kernel) override {
    const Binary binary = vulkan::compile(kernel, state_.gpu.features);
    check_demands(kernel.interface(), binary, state_.gpu);
    return load(kernel.interface(), binary);
  }

  std::string binary_kind() const override {
    return codegen::shader::binary_kind(state_.gpu.target, state_.gpu.features);
  }

  std::string compiler_version() const override { return vulkan::compiler_version(); }

  std::unique_ptr<Replay> record(std::span<const Dispatch> dispatches) override {
    return make_replay(state_.queue, dispatches);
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
  return new vulkan::VulkanDriver(vulkan::open_gpu(ordinal));
}

ingot::runtime::CrossCompiler ingot_open_compiler() {
  namespace vulkan = ingot::runtime::vulkan;
  vulkan::require_compiler();
  return [](const ingot::kir::Kernel& kernel, const ingot::ir::Target& target) {
    return vulkan::compile(kernel, target, {}, true);
  };
}
