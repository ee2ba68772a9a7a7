// The "rocm" device: one stream on an AMD GPU. It has run against a test double of HIP, and never on the hardware.
#include "runtime/driver.hpp"

#include <algorithm>

#include "codegen/cxx/emit.hpp"
#include "codegen/targets.hpp"
#include "codegen/user_kernel.hpp"
#include "runtime/plug_in.hpp"
#include "runtime/rocm/api.hpp"
#include "runtime/rocm/compiler.hpp"

namespace ingot::runtime::rocm {
namespace {

using Properties = hipDeviceProp_tR0600;

constexpr std::int64_t max_threads = UINT32_MAX;  // of a launch: HIP counts its grid in threads, not workgroups

struct Queue {
  int gpu = 0;
  hipStream_t stream = nullptr;
};

Properties find_gpu(int ordinal) {
  int count = 0;
  const hipError_t result = claim(api().hipGetDeviceCount(&count));
  if (result != hipErrorNoDevice) check(result, "count the GPUs");
  if (ordinal < 0 || ordinal >= count) {
    fail(Error::Kind::Device, "rocm:{} is not available: this machine has {} AMD GPU{}", ordinal, count,
         count == 1 ? "" : "s");
  }
  Properties properties{};
  check(api().hipGetDevicePropertiesR0600(&properties, ordinal), "read the GPU's properties");
  return properties;
}

/// The named target with the same matrix instructions, or else one with the same wavefronts, less its matrix unit.
ir::Target model_for(std::string_view architecture, int wavefront_size) {
  constexpr std::array<std::array<std::string_view, 2>, 6> families{{{"gfx90a", "gfx90a"},
                                                                     {"gfx94", "gfx942"},
                                                                     {"gfx950", "gfx942"},
                                                                     {"gfx110", "gfx1100"},
                                                                     {"gfx115", "gfx1100"},
                                                                     {"gfx120", "gfx1201"}}};
  for (const auto& [prefix, name] : families) {
    const ir::Target& model = codegen::find_target(name).target;
    if (architecture.starts_with(prefix) && model.subgroup_size == wavefront_size) return model;
  }
  ir::Target model = codegen::find_target(wavefront_size == 64 ? "gfx942" : "gfx1100").target;
  model.matrix = {};
  return model;
}

// The rates are a model's, since a memory clock does not say how many transfers a tick makes.
ir::Target target_of(const Properties& gpu) {
  const std::string_view with_features = gpu.gcnArchName.data();
  const std::string_view architecture = with_features.substr(0, with_features.find(':'));
  ir::Target target = model_for(architecture, gpu.warpSize);
  const double scale = static_cast<double>(gpu.multiProcessorCount) / target.processors;
  target.architecture = architecture;
  target.processors = gpu.multiProcessorCount;
  target.subgroup_size = gpu.warpSize;
  target.max_workgroup_size = gpu.maxThreadsPerBlock;
  target.workgroup_memory_bytes = static_cast<int>(gpu.sharedMemPerBlock);
  target.bytes_per_second *= scale;
  target.instructions_per_second *= scale;
  target.matrix.operations_per_second *= scale;
  return target;
}

/// Waits first, since queued launches still need the code.
struct Unload {
  Queue queue;
  void operator()(hipModule_t module) const {
    const RelaxedScope scope(queue.gpu);
    claim(api().hipStreamSynchronize(queue.stream));
    claim(api().hipModuleUnload(module));
  }
};

class RocmKernel final : public LoadedKernel {
 public:
  RocmKernel(Queue queue, const kir::Kernel& kernel, const Binary& binary)
      : queue_(queue),
        name_(codegen::cxx::entry_name(kernel)),
        workgroup_size_(static_cast<unsigned>(kernel.workgroup_size)),
        image_(binary.code),
        module_(nullptr, {queue}) {
    const RelaxedScope scope(queue_.gpu);
    hipModule_t module = nullptr;
    check(api().hipModuleLoadData(&module, image_.data()), "load", name_);
    module_.reset(module);
    check(api().hipModuleGetFunction(&function_, module, name_.c_str()), "load", name_);
  }

  void launch(std::int64_t workgroups, std::span<const std::uint64_t> arguments) const override {
    if (workgroups == 0) return;
    if (workgroups > max_threads / workgroup_size_) {
      fail(Error::Kind::Unsupported, "rocm: could not launch {}: {} workgroups of {} threads are too many", name_,
           workgroups, workgroup_size_);
    }
    // Every parameter is 64 bits, so the arguments already have the layout of the kernel's argument segment.
    std::size_t bytes = arguments.size_bytes();
    std::array<void*, 5> block{
        reinterpret_cast<void*>(HIP_LAUNCH_PARAM_BUFFER_POINTER), const_cast<std::uint64_t*>(arguments.data()),
        reinterpret_cast<void*>(HIP_LAUNCH_PARAM_BUFFER_SIZE), &bytes, reinterpret_cast<void*>(HIP_LAUNCH_PARAM_END)};
    const GpuScope scope(queue_.gpu);
    check(api().hipModuleLaunchKernel(function_, static_cast<unsigned>(workgroups), 1, 1, workgroup_size_, 1, 1, 0,
                                      queue_.stream, nullptr, arguments.empty() ? nullptr : block.data()),
          "launch", name_);
  }

 private:
  Queue queue_;
  std::string name_;
  unsigned workgroup_size_;
  std::string image_;  // HIP does not promise to copy it
  std::unique_ptr<ihipModule_t, Unload> module_;
  hipFunction_t function_ = nullptr;
};

class RocmEvent final : public Stamp {
 public:
  RocmEvent(Queue queue, unsigned flags) : gpu_(queue.gpu) {
    const GpuScope scope(gpu_);
    hipEvent_t created = nullptr;
    check(api().hipEventCreateWithFlags(&created, flags), "create an event");
    handle_.reset(created);
    check(api().hipEventRecord(created, queue.stream), "record an event");
  }

  void precede(Queue queue) const {
    const GpuScope scope(queue.gpu);
    check(api().hipStreamWaitEvent(queue.stream, handle_.get(), 0), "order two streams");
  }

  // After a failure nothing runs any more, so nothing is left to wait for.
  bool is_reached() const override {
    const RelaxedScope scope(gpu_);
    return claim(api().hipEventQuery(handle_.get())) != hipErrorNotReady;
  }

  void wait() const override {
    const RelaxedScope scope(gpu_);
    check(api().hipEventSynchronize(handle_.get()), "finish the queued work");
  }

  double seconds_since(const Stamp& earlier) const override {
    const GpuScope scope(gpu_);
    float milliseconds = 0;
    check(
        api().hipEventElapsedTime(&milliseconds, dynamic_cast<const RocmEvent&>(earlier).handle_.get(), handle_.get()),
        "time the queued work");
    return 1e-3 * milliseconds;
  }

 private:
  int gpu_;
  std::unique_ptr<ihipEvent_t, decltype(Api::hipEventDestroy)> handle_{nullptr, api().hipEventDestroy};
};

class RocmDriver final : public Driver {
 public:
  RocmDriver(int ordinal, const Properties& gpu) : name_(gpu.name.data()), target_(target_of(gpu)), queue_{ordinal} {
    require_architecture(target_.architecture);
    const RelaxedScope scope(queue_.gpu);
    check(api().hipStreamCreateWithFlags(&queue_.stream, hipStreamNonBlocking), "create a stream");
  }

  std::string description() const override {
    return fmt::format("{}, {}; ingot has never been run on AMD hardware", name_, target_.architecture);
  }
  const ir::Target& target() const override { return target_; }
  Addresses addresses() const override { return Addresses::Hip; }
  void* native_stream() const override { return queue_.stream; }

  // RDNA, whose wavefronts are the narrow ones, has few units for F64.
  bool accelerates(DType dtype) const override {
    if (dtype == DType::F64) return target_.subgroup_size == 64;
    return dtype == DType::F16 || dtype == DType::F32 || dtype == DType::I32 || dtype == DType::U32;
  }

  void* allocate(std::size_t bytes) override {
    const RelaxedScope scope(queue_.gpu);
    void* memory = nullptr;
    const hipError_t result = claim(api().hipMalloc(&memory, std::max<std::size_t>(bytes, 1)));
    if (result == hipErrorOutOfMemory) return nullptr;
    check(result, "allocate memory");
    return memory;
  }

  void release(void* memory) noexcept override {
    const RelaxedScope scope(queue_.gpu);
    claim(api().hipStreamSynchronize(queue_.stream));
    claim(api().hipFree(memory));
  }

  // Coherent memory passes the GPU's caches by, so that neither side sees a stale flag.
  std::uint32_t* allocate_flags(std::size_t count) override {
    const RelaxedScope scope(queue_.gpu);
    void *memory = nullptr, *on_gpu = nullptr;
    check(api().hipHostMalloc(&memory, count * sizeof(std::uint32_t), hipHostMallocMapped | hipHostMallocCoherent),
          "pin host memory");
    check(api().hipHostGetDevicePointer(&on_gpu, memory, 0), "map host memory");
    if (on_gpu != memory) fail(Error::Kind::Device, "rocm: the {} does not share the host's addresses", name_);
    auto* flags = static_cast<std::uint32_t*>(memory);
    std::fill_n(flags, count, 0);
    return flags;
  }

  void* allocate_pinned(std::size_t bytes) override {
    const RelaxedScope scope(queue_.gpu);
    void* memory = nullptr;
    check(api().hipHostMalloc(&memory, bytes, hipHostMallocPortable), "pin", fmt::format("{} bytes", bytes));
    return memory;
  }

  void release_pinned(void* memory) noexcept override {
    const RelaxedScope scope(queue_.gpu);
    claim(api().hipHostFree(memory));
  }

  void queue_upload(void* to, std::span<const std::byte> from) override {
    if (from.empty()) return;
    const GpuScope scope(queue_.gpu);
    check(api().hipMemcpyHtoDAsync(to, from.data(), from.size(), queue_.stream), "copy to the GPU");
  }

  void queue_download(std::span<std::byte> to, const void* from) override {
    if (to.empty()) return;
    const GpuScope scope(queue_.gpu);
    check(api().hipMemcpyDtoHAsync(to.data(), from, to.size(), queue_.stream), "copy from the GPU");
  }

  // The caller's memory may be pinned, and is then read only when the copy's turn comes.
  void upload(void* to, std::span<const std::byte> from) override {
    queue_upload(to, from);
    wait();
  }

  void download(std::span<std::byte> to, const void* from) override {
    queue_download(to, from);
    wait();
  }

  bool copy_from(Hardware& source, void* to, const void* from, std::size_t bytes) override {
    const auto* peer = dynamic_cast<RocmDriver*>(&source);
    if (peer == nullptr) return false;
    follow(source);
    const GpuScope scope(queue_.gpu);
    check(api().hipMemcpyPeerAsync(to, queue_.gpu, from, peer->queue_.gpu, bytes, queue_.stream), "copy between GPUs");
    source.follow(*this);
    return true;
  }

  void follow(Hardware& other) override {
    const auto* leader = dynamic_cast<RocmDriver*>(&other);
    if (leader == nullptr) return other.wait();
    RocmEvent(leader->queue_, hipEventDisableTiming).precede(queue_);
  }

  std::unique_ptr<Event> mark() override { return std::make_unique<RocmEvent>(queue_, hipEventDisableTiming); }
  std::unique_ptr<Stamp> stamp() override { return std::make_unique<RocmEvent>(queue_, hipEventDefault); }

  void wait() override {
    const RelaxedScope scope(queue_.gpu);
    check(api().hipStreamSynchronize(queue_.stream), "finish the queued work");
  }

  std::string compiler_version() const override { return rocm::compiler_version(); }

  Binary compile(const kir::Kernel& kernel, bool with_listings) override {
    return rocm::compile(kernel, target_, with_listings);
  }

  std::unique_ptr<LoadedKernel> load(const kir::Kernel& kernel, const Binary& binary) override {
    return std::make_unique<RocmKernel>(queue_, kernel, binary);
  }

  std::unique_ptr<LoadedKernel> load_source(const codegen::UserKernel& kernel) override {
    return load(kernel.interface(), rocm::compile(kernel, target_));
  }

 private:
  std::string name_;
  ir::Target target_;
  Queue queue_;
};

}  // namespace
}  // namespace ingot::runtime::rocm

ingot::runtime::Driver* ingot_open_driver(int ordinal) {
  namespace rocm = ingot::runtime::rocm;
  return new rocm::RocmDriver(ordinal, rocm::find_gpu(ordinal));
}

ingot::runtime::CrossCompiler ingot_open_compiler() {
  namespace rocm = ingot::runtime::rocm;
  rocm::open_compiler();
  return [](const ingot::kir::Kernel& kernel, const ingot::ir::Target& target) {
    return rocm::compile(kernel, target, true);
  };
}
