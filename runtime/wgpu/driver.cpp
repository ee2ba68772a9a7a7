#include "runtime/wgpu/driver.hpp"

#include <algorithm>
#include <bit>

#include "codegen/shader/arguments.hpp"
#include "codegen/wgsl/emit.hpp"
#include "ir/types.hpp"
#include "runtime/wgpu/flags.hpp"

namespace ingot::runtime::wgpu {
namespace {

using codegen::shader::ArgumentLayout;

constexpr std::uint32_t max_bindings = 128;

struct State {
  Gpu gpu;
  Queue queue{gpu};
  Flags flags{gpu, queue};
};

Owned<WGPUBindGroupLayout> create_bindings(const Gpu& gpu, const kir::Kernel& kernel) {
  const auto buffers =
      static_cast<std::uint32_t>(std::ranges::count(kernel.parameters, true, &kir::Parameter::is_buffer));
  const std::uint32_t most = std::min(max_bindings - 1, gpu.limits.maxStorageBuffersPerShaderStage);
  if (buffers > most) {
    fail(Error::Kind::Unsupported, "{} needs {} buffers, and {} binds at most {}", kernel.name, buffers, gpu.name,
         most);
  }
  std::vector<WGPUBindGroupLayoutEntry> entries;
  for (std::uint32_t binding = 0; binding <= buffers; ++binding) {
    entries.push_back(
        {.binding = binding,
         .visibility = WGPUShaderStage_Compute,
         .buffer = {.type = binding == 0 ? WGPUBufferBindingType_Uniform : WGPUBufferBindingType_Storage}});
  }
  const WGPUBindGroupLayoutDescriptor descriptor{.entryCount = entries.size(), .entries = entries.data()};
  return {api().wgpuDeviceCreateBindGroupLayout(gpu.device, &descriptor), api().wgpuBindGroupLayoutRelease};
}

Pipeline create_pipeline(const Gpu& gpu, const kir::Kernel& kernel, const Binary& binary) {
  Owned<WGPUBindGroupLayout> bindings = create_bindings(gpu, kernel);
  WGPUBindGroupLayout group = bindings.get();
  const WGPUPipelineLayoutDescriptor groups{.bindGroupLayoutCount = 1, .bindGroupLayouts = &group};
  const Owned<WGPUPipelineLayout> layout(api().wgpuDeviceCreatePipelineLayout(gpu.device, &groups),
                                         api().wgpuPipelineLayoutRelease);

  const WGPUShaderSourceWGSL source{.chain = {.sType = WGPUSType_ShaderSourceWGSL},
                                    .code = {binary.code.data(), binary.code.size()}};
  const WGPUShaderModuleDescriptor shader{.nextInChain = &source.chain};
  const Owned<WGPUShaderModule> module(api().wgpuDeviceCreateShaderModule(gpu.device, &shader),
                                       api().wgpuShaderModuleRelease);
  check("compile", kernel.name);

  const WGPUComputePipelineDescriptor descriptor{
      .layout = layout.get(), .compute = {.module = module.get(), .entryPoint = {"main", WGPU_STRLEN}}};
  Pipeline pipeline{std::move(bindings),
                    {api().wgpuDeviceCreateComputePipeline(gpu.device, &descriptor), api().wgpuComputePipelineRelease}};
  check("load", kernel.name);
  return pipeline;
}

class WgpuKernel final : public LoadedKernel {
 public:
  WgpuKernel(State& state, const kir::Kernel& kernel, const Binary& binary)
      : state_(state),
        parameters_(kernel.parameters),
        layout_(kernel, ArgumentLayout::Buffers::Bound),
        pipeline_(create_pipeline(state.gpu, kernel, binary)) {}

  void launch(std::int64_t workgroups, std::span<const std::uint64_t> arguments) const override {
    ArgumentLayout::Block block;
    layout_.pack(arguments, block);
    std::array<WGPUBindGroupEntry, max_bindings> entries;
    std::uint32_t count = 1;
    bool has_flags = false;
    for (int i = 0; i < std::ssize(parameters_); ++i) {
      if (!parameters_[i].is_buffer) continue;
      entries[count] = {.binding = count, .buffer = std::bit_cast<WGPUBuffer>(arguments[i]), .size = WGPU_WHOLE_SIZE};
      if (parameters_[i].is_flag) {
        const Flags::Word word = state_.flags.find(arguments[i]);
        entries[count].buffer = word.buffer;
        block[layout_.word_of(i)] = word.index;
        has_flags = true;
      }
      ++count;
    }
    state_.queue.dispatch(pipeline_, workgroups, std::span(block).first(layout_.words()),
                          std::span(entries).first(count));
    if (has_flags) state_.flags.note_launch();
  }

 private:
  State& state_;
  std::vector<kir::Parameter> parameters_;
  ArgumentLayout layout_;
  Pipeline pipeline_;
};

class WgpuDriver final : public Driver {
 public:
  explicit WgpuDriver(Gpu gpu) : state_{std::move(gpu)} {}

  std::string description() const override { return state_.gpu.name; }
  bool is_software() const override { return state_.gpu.is_software; }
  const ir::Target& target() const override { return state_.gpu.target; }
  bool computes(DType dtype) const override { return dtype != DType::F64 || state_.gpu.has_f64; }

  bool accelerates(DType dtype) const override {
    return computes(dtype) &&
           (dtype == DType::F32 || dtype == DType::F64 || dtype == DType::I32 || dtype == DType::U32);
  }

  void* allocate(std::size_t bytes) override {
    const std::uint64_t most = std::min(state_.gpu.limits.maxStorageBufferBindingSize, state_.gpu.limits.maxBufferSize);
    if (bytes > most) {
      fail(Error::Kind::OutOfMemory, "{} is out of memory: {} bytes are wanted, and a buffer of {} holds at most {}",
           device_kind, bytes, state_.gpu.name, most);
    }
    const std::int64_t size =
        ir::round_up(std::max<std::int64_t>(static_cast<std::int64_t>(bytes), 1), target().vector_bytes);
    const WGPUBufferUsage usage = WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst;
    return state_.gpu.try_allocate(size, usage).release();
  }

  void release(void* memory) noexcept override {
    state_.queue.drain();
    api().wgpuBufferRelease(static_cast<WGPUBuffer>(memory));
  }

  std::uint32_t* allocate_flags(std::size_t count) override { return state_.flags.allocate(count); }

  void upload(void* to, std::span<const std::byte> from) override {
    state_.queue.write(static_cast<WGPUBuffer>(to), from);
  }

  void download(std::span<std::byte> to, const void* from) override {
    state_.queue.read(to, static_cast<WGPUBuffer>(const_cast<void*>(from)));
  }

  void wait() override {
    state_.flags.collect();
    state_.queue.wait();
  }

  // wgpu takes nothing but source.
  Binary compile(const kir::Kernel& kernel, bool with_listings) override {
    const std::string source = codegen::wgsl::emit(kernel, target(), codegen::wgsl::features(state_.gpu.has_f64));
    Binary binary{source};
    if (with_listings) binary.listings = {{"wgsl", source}};
    return binary;
  }

  std::unique_ptr<LoadedKernel> load(const kir::Kernel& kernel, const Binary& binary) override {
    return std::make_unique<WgpuKernel>(state_, kernel, binary);
  }

  std::string binary_kind() const override {
    return codegen::shader::binary_kind(target(), codegen::wgsl::features(state_.gpu.has_f64));
  }

 private:
  State state_;
};

}  // namespace

Driver* open_driver(WGPUInstanceBackend backends, int ordinal) { return new WgpuDriver(open_gpu(backends, ordinal)); }

}  // namespace ingot::runtime::wgpu
