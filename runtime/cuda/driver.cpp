// The "cuda" device.
#include "runtime/driver.hpp"

#include <algorithm>

#include "codegen/cxx/emit.hpp"
#include "runtime/cuda/compiler.hpp"
#include "runtime/cuda/gpu.hpp"
#include "runtime/cuda/graph.hpp"
#include "runtime/cuda/kernel.hpp"
#include "runtime/plug_in.hpp"

namespace ingot::runtime::cuda {
namespace {

using Stamp = std::unique_ptr<CUevent_st, decltype(Api::cuEventDestroy)>;

CUdeviceptr device_pointer(const void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

/// Notes the time at which the stream gets this far.
Stamp stamp(CUstream stream) {
  CUevent created = nullptr;
  check(api().cuEventCreate(&created, CU_EVENT_DEFAULT), "create an event");
  Stamp event(created, api().cuEventDestroy);
  check(api().cuEventRecord(created, stream), "record an event");
  return event;
}

class CudaDriver final : public Driver {
 public:
  explicit CudaDriver(Gpu gpu) : gpu_(std::move(gpu)) {
    queue_.overlaps_launches = codegen::cxx::waits_for_predecessor(gpu_.target);
    check(api().cuDevicePrimaryCtxRetain(&queue_.context, gpu_.device), "open the", gpu_.name);
    const ContextScope scope(queue_.context);
    check(api().cuStreamCreate(&queue_.stream, CU_STREAM_NON_BLOCKING), "create a stream");
  }

  std::string description() const override { return gpu_.name; }
  const ir::Target& target() const override { return gpu_.target; }

  bool accelerates(DType dtype) const override {
    if (dtype == DType::BF16) return gpu_.capability >= 80;
    return dtype == DType::F16 || dtype == DType::F32 || dtype == DType::F64 || dtype == DType::I32 ||
           dtype == DType::U32;
  }

  void* allocate(std::size_t bytes) override {
    if (bytes > gpu_.total_bytes) return nullptr;
    const ContextScope scope(queue_.context);
    CUdeviceptr memory = 0;
    const CUresult result = api().cuMemAlloc(&memory, std::max<std::size_t>(bytes, 1));
    if (result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_INVALID_VALUE) return nullptr;
    check(result, "allocate memory");
    return reinterpret_cast<void*>(memory);
  }

  void release(void* memory) noexcept override {
    const ContextScope scope(queue_.context);
    api().cuStreamSynchronize(queue_.stream);
    api().cuMemFree(device_pointer(memory));
  }

  // With unified addressing, which every 64-bit process has, mapped memory has the same address on the GPU.
  std::uint32_t* allocate_flags(std::size_t count) override {
    const ContextScope scope(queue_.context);
    void* memory = nullptr;
    check(api().cuMemHostAlloc(&memory, count * sizeof(std::uint32_t), CU_MEMHOSTALLOC_DEVICEMAP), "pin host memory");
    auto* flags = static_cast<std::uint32_t*>(memory);
    std::fill_n(flags, count, 0);
    return flags;
  }

  // The caller's memory may be pinned, and is then read only when the copy's turn comes.
  void upload(void* to, std::span<const std::byte> from) override {
    if (from.empty()) return;
    const ContextScope scope(queue_.context);
    check(api().cuMemcpyHtoDAsync(device_pointer(to), from.data(), from.size(), queue_.stream), "copy to the GPU");
    wait();
  }

  void download(std::span<std::byte> to, const void* from) override {
    const ContextScope scope(queue_.context);
    if (!to.empty()) {
      check(api().cuMemcpyDtoHAsync(to.data(), device_pointer(from), to.size(), queue_.stream), "copy from the GPU");
    }
    wait();
  }

  void wait() override {
    const ContextScope scope(queue_.context);
    check(api().cuStreamSynchronize(queue_.stream), "finish the queued work");
  }

  Binary compile(const kir::Kernel& kernel, bool with_listings) override {
    return cuda::compile(kernel, gpu_.target, Output::Cubin, with_listings);
  }

  std::string compiler_version() const override { return cuda::compiler_version(); }

  std::unique_ptr<LoadedKernel> load(const kir::Kernel& kernel, const Binary& binary) override {
    return std::make_unique<CudaKernel>(queue_, kernel, binary);
  }

  std::unique_ptr<Replay> record(std::span<const Dispatch> dispatches) override {
    return record_graph(queue_, dispatches);
  }

  double time(const std::function<void()>& queue_work) override {
    const ContextScope scope(queue_.context);
    const Stamp start = stamp(queue_.stream);
    queue_work();
    const Stamp end = stamp(queue_.stream);
    check(api().cuEventSynchronize(end.get()), "finish the queued work");
    float milliseconds = 0;
    check(api().cuEventElapsedTime(&milliseconds, start.get(), end.get()), "time the queued work");
    return 1e-3 * milliseconds;
  }

 private:
  Gpu gpu_;
  Queue queue_;
};

}  // namespace
}  // namespace ingot::runtime::cuda

ingot::runtime::Driver* ingot_open_driver(int ordinal) {
  namespace cuda = ingot::runtime::cuda;
  return new cuda::CudaDriver(cuda::find_gpu(ordinal));
}

ingot::runtime::CrossCompiler ingot_open_compiler() {
  namespace cuda = ingot::runtime::cuda;
  cuda::open_compiler();
  return [](const ingot::kir::Kernel& kernel, const ingot::ir::Target& target) {
    return cuda::compile(kernel, target, cuda::Output::Cubin, true);
  };
}
