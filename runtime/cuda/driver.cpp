// The "cuda" device, on a stream of its own or on a caller's.
#include "runtime/driver.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>

#include "codegen/cxx/emit.hpp"
#include "codegen/user_kernel.hpp"
#include "runtime/cuda/compiler.hpp"
#include "runtime/cuda/event.hpp"
#include "runtime/cuda/gpu.hpp"
#include "runtime/cuda/graph.hpp"
#include "runtime/cuda/kernel.hpp"
#include "runtime/cuda/ranges.hpp"
#include "runtime/plug_in.hpp"

namespace ingot::runtime::cuda {
namespace {

CUdeviceptr device_pointer(const void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

Queue open_queue(const Gpu& gpu) {
  Queue queue{.overlaps_launches = codegen::cxx::waits_for_predecessor(gpu.target)};
  check(api().cuDevicePrimaryCtxRetain(&queue.context, gpu.device), "open the", gpu.name);
  const RelaxedScope scope(queue.context);
  check(api().cuStreamCreate(&queue.handle, CU_STREAM_NON_BLOCKING), "create a stream");
  return queue;
}

// A captured graph would run again after the pool has given its buffers to others. Waiting for the stream would spoil
// the capture, and following it would draw the follower in. The queue's context is current.
void refuse_capture(const Queue& queue) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = api().cuStreamIsCapturing(queue.stream(), &status);
  if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || status != CU_STREAM_CAPTURE_STATUS_NONE) {
    fail(Error::Kind::Unsupported, "cuda: the stream is being captured, and ingot cannot be part of a caller's graph");
  }
  check(result, "use the stream");
}

class CudaDriver : public Driver {
 public:
  CudaDriver(Gpu gpu, const Queue& queue) : gpu_(std::move(gpu)), queue_(queue), card_(*this) {}
  CudaDriver(CudaDriver& card, const Queue& queue) : gpu_(card.gpu_), queue_(queue), card_(card) {}

  std::string description() const override { return gpu_.name; }
  const ir::Target& target() const override { return gpu_.target; }
  Addresses addresses() const override { return Addresses::Cuda; }
  void* native_stream() const override { return queue_.stream(); }

  bool accelerates(DType dtype) const override {
    if (dtype == DType::BF16) return gpu_.capability >= 80;
    return dtype == DType::F16 || dtype == DType::F32 || dtype == DType::F64 || dtype == DType::I32 ||
           dtype == DType::U32;
  }

  void* allocate(std::size_t bytes) override {
    if (bytes > gpu_.total_bytes) return nullptr;
    const RelaxedScope scope(queue_.context);
    CUdeviceptr memory = 0;
    const CUresult result = api().cuMemAlloc(&memory, std::max<std::size_t>(bytes, 1));
    if (result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_INVALID_VALUE) return nullptr;
    check(result, "allocate memory");
    return reinterpret_cast<void*>(memory);
  }

  // Other queues have it only on loan, and are done with it by now.
  void release(void* memory) noexcept override {
    drain();  // as cuMemFree does, without promising to
    const RelaxedScope scope(queue_.context);
    api().cuMemFree(device_pointer(memory));
  }

  // With unified addressing, which every 64-bit process has, mapped memory has the same address on the GPU.
  std::uint32_t* allocate_flags(std::size_t count) override {
    const RelaxedScope scope(queue_.context);
    void* memory = nullptr;
    check(api().cuMemHostAlloc(&memory, count * sizeof(std::uint32_t), CU_MEMHOSTALLOC_DEVICEMAP), "pin host memory");
    auto* flags = static_cast<std::uint32_t*>(memory);
    std::fill_n(flags, count, 0);
    return flags;
  }

  void* allocate_pinned(std::size_t bytes) override {
    const RelaxedScope scope(queue_.context);
    void* memory = nullptr;
    check(api().cuMemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_PORTABLE), "pin", fmt::format("{} bytes", bytes));
    return memory;
  }

  void release_pinned(void* memory) noexcept override {
    const RelaxedScope scope(queue_.context);
    api().cuMemFreeHost(memory);
  }

  void queue_upload(void* to, std::span<const std::byte> from) override {
    if (from.empty()) return;
    enqueue("upload", [&] {
      check(api().cuMemcpyHtoDAsync(device_pointer(to), from.data(), from.size(), queue_.stream()), "copy to the GPU");
    });
  }

  void queue_download(std::span<std::byte> to, const void* from) override {
    if (to.empty()) return;
    enqueue("download", [&] {
      check(api().cuMemcpyDtoHAsync(to.data(), device_pointer(from), to.size(), queue_.stream()), "copy from the GPU");
    });
  }

  // The caller's memory may be pinned, and is then read only when the copy's turn comes.
  void upload(void* to, std::span<const std::byte> from) override {
    const RelaxedScope scope(queue_.context);
    queue_upload(to, from);
    wait();
  }

  void download(std::span<std::byte> to, const void* from) override {
    const RelaxedScope scope(queue_.context);
    queue_download(to, from);
    wait();
  }

  bool copy_from(Hardware& source, void* to, const void* from, std::size_t bytes) override {
    const auto* peer = dynamic_cast<CudaDriver*>(&source);
    if (peer == nullptr) return false;
    enqueue("copy", [&] {
      open_way_to(*peer);
      follow(source);
      check(api().cuMemcpyPeerAsync(device_pointer(to), queue_.context, device_pointer(from), peer->queue_.context,
                                    bytes, queue_.stream()),
            "copy between GPUs");
    });
    source.follow(*this);
    return true;
  }

  void submit(const std::function<void()>& flush) override { enqueue("flush", flush); }

  void follow(Hardware& other) override {
    const auto* leader = dynamic_cast<CudaDriver*>(&other);
    if (leader == nullptr) return other.wait();
    enqueue("follow", [&] { leader->place_event(CudaEvent::Timing::Off).precede(queue_); });
  }

  std::unique_ptr<Event> mark() override { return std::make_unique<CudaEvent>(queue_); }
  std::unique_ptr<Stamp> stamp() override { return std::make_unique<CudaEvent>(place_event(CudaEvent::Timing::On)); }

  void wait() override {
    const Range range("wait");
    const RelaxedScope scope(queue_.context);
    refuse_capture(queue_);
    check(api().cuStreamSynchronize(queue_.stream()), "finish the queued work");
  }

  Binary compile(const kir::Kernel& kernel, bool with_listings) override {
    const Range range(("compile " + kernel.name).c_str());
    return cuda::compile(kernel, gpu_.target, Output::Cubin, with_listings);
  }

  std::string compiler_version() const override { return cuda::compiler_version(); }

  std::unique_ptr<LoadedKernel> load(const kir::Kernel& kernel, const Binary& binary) override {
    return load_for(queue_, kernel, binary);
  }

  Driver* on_stream(void* stream) override;

  void launch(const Dispatch& dispatch) override {
    dynamic_cast<const CudaKernel&>(*dispatch.kernel).launch_on(queue_, dispatch.workgroups, dispatch.arguments);
  }

  std::unique_ptr<LoadedKernel> load_source(const codegen::UserKernel& kernel) override {
    Queue in_order = queue_;
    in_order.overlaps_launches = false;  // a user's kernel does not wait for its predecessor by itself
    return load_for(in_order, kernel.interface(), cuda::compile(kernel, gpu_.target));
  }

  std::unique_ptr<Replay> record(std::span<const Dispatch> dispatches) override {
    return record_graph(queue_, dispatches);
  }

  double time(const std::function<void()>& queue_work) override {
    const Range range("time");
    const RelaxedScope scope(queue_.context);
    card_.drain_every_queue();  // or their work would be timed too
    const std::unique_ptr<Stamp> start = stamp();
    queue_work();
    const std::unique_ptr<Stamp> end = stamp();
    end->wait();
    return end->seconds_since(*start);
  }

 protected:
  const Queue& queue() const { return queue_; }

  /// Encloses all that adds work to the queue.
  virtual void enqueue(const char* name, const std::function<void()>& work) {
    const Range range(name);
    const ContextScope scope(queue_.context);
    work();
  }

 private:
  CudaEvent place_event(CudaEvent::Timing timing) const {
    const ContextScope scope(queue_.context);
    refuse_capture(queue_);
    return CudaEvent(queue_, timing);
  }

  std::unique_ptr<LoadedKernel> load_for(const Queue& queue, const kir::Kernel& kernel, const Binary& binary) {
    return std::make_unique<CudaKernel>(queue, [&card = card_] { card.drain_every_queue(); }, kernel, binary);
  }

  void drain() noexcept try {
    if (const std::unique_ptr<Event> end = mark()) end->wait();
  } catch (const Error&) {
    return;  // a GPU that has failed runs nothing any more
  }

  // Waiting for the whole context would spoil the capture of any stream in it.
  void drain_every_queue() {
    std::vector<CudaDriver*> drivers{this};
    {
      const std::scoped_lock lock(mutex_);
      for (const auto& [stream, driver] : on_streams_) drivers.push_back(driver.get());
    }
    for (CudaDriver* driver : drivers) driver->drain();
  }

  // Without it, CUDA takes a copy through the host. So a refusal, as when the way is open already, is no failure.
  void open_way_to(const CudaDriver& peer) const {
    int is_possible = 0;
    api().cuDeviceCanAccessPeer(&is_possible, gpu_.device, peer.gpu_.device);
    if (is_possible != 0) api().cuCtxEnablePeerAccess(peer.queue_.context, 0);
  }

  Gpu gpu_;
  Queue queue_;
  CudaDriver& card_;  // on the GPU's own stream. It has all those on callers' streams
  std::mutex mutex_;
  std::map<std::pair<CUstream, std::thread::id>, std::unique_ptr<CudaDriver>> on_streams_;
};

/// The stream may be destroyed before the tensors are, so it is touched only when it is given work.
class OnCallersStream final : public CudaDriver {
 public:
  using CudaDriver::CudaDriver;

  std::unique_ptr<Event> mark() override {
    const std::scoped_lock lock(end_mutex_);
    if (enqueuers_ > 0) return CudaDriver::mark();
    return end_ ? std::make_unique<CudaEvent>(*end_) : nullptr;
  }

 private:
  void enqueue(const char* name, const std::function<void()>& work) override {
    CudaDriver::enqueue(name, [&] {
      begin();
      try {
        work();
      } catch (...) {
        end();
        throw;
      }
      end();
    });
  }

  void begin() {
    refuse_capture(queue());
    const std::scoped_lock lock(end_mutex_);
    ++enqueuers_;
  }

  void end() {
    const std::scoped_lock lock(end_mutex_);
    --enqueuers_;
    if (end_) return end_->advance(queue());
    end_.emplace(queue());
  }

  std::mutex end_mutex_;
  int enqueuers_ = 0;
  std::optional<CudaEvent> end_;  // of ingot's work
};

Driver* CudaDriver::on_stream(void* stream) {
  Queue queue = queue_;
  queue.handle = stream == nullptr ? CU_STREAM_LEGACY : static_cast<CUstream>(stream);
  if (queue.handle == queue_.handle) return this;
  if (queue.handle == CU_STREAM_PER_THREAD) queue.thread = std::this_thread::get_id();

  const ContextScope scope(queue.context);
  CUcontext owner = nullptr;
  check(api().cuStreamGetCtx(queue.handle, &owner), "use the caller's stream");
  if (owner != queue.context) {
    fail(Error::Kind::Argument, "cuda_on_stream: the stream is not in the primary context of this GPU, the {}",
         gpu_.name);
  }
  const std::scoped_lock lock(card_.mutex_);
  const std::pair key(queue.handle, queue.thread);
  if (!card_.on_streams_.contains(key)) card_.on_streams_.emplace(key, std::make_unique<OnCallersStream>(card_, queue));
  return card_.on_streams_.at(key).get();
}

}  // namespace
}  // namespace ingot::runtime::cuda

ingot::runtime::Driver* ingot_open_driver(int ordinal) {
  namespace cuda = ingot::runtime::cuda;
  const cuda::Gpu gpu = cuda::find_gpu(ordinal);
  return new cuda::CudaDriver(gpu, cuda::open_queue(gpu));
}

ingot::runtime::CrossCompiler ingot_open_compiler() {
  namespace cuda = ingot::runtime::cuda;
  cuda::open_compiler();
  return [](const ingot::kir::Kernel& kernel, const ingot::ir::Target& target) {
    return cuda::compile(kernel, target, cuda::Output::Cubin, true);
  };
}
