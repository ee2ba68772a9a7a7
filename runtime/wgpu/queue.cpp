#include "runtime/wgpu/queue.hpp"

#include <algorithm>
#include <cstring>

#include "codegen/shader/arguments.hpp"

namespace ingot::runtime::wgpu {
namespace {

using codegen::shader::ArgumentLayout;

constexpr std::size_t word_bytes = sizeof(std::uint32_t);
constexpr std::size_t staging_bytes = std::size_t{16} << 20;
constexpr std::size_t uniform_bytes = BatchedQueue::max_commands * sizeof(ArgumentLayout::Block);

std::size_t round_up(std::size_t size, std::size_t multiple) { return (size + multiple - 1) / multiple * multiple; }

}  // namespace

Queue::Queue(const Gpu& gpu)
    : gpu_(gpu),
      queue_(api().wgpuDeviceGetQueue(gpu.device)),
      uniforms_(gpu.allocate(uniform_bytes, WGPUBufferUsage_Uniform | WGPUBufferUsage_CopyDst)),
      staging_(gpu.allocate(staging_bytes, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst)),
      encoder_(nullptr, api().wgpuCommandEncoderRelease),
      pass_(nullptr, api().wgpuComputePassEncoderRelease) {
  arguments_.reserve(uniform_bytes / word_bytes);
  start();
}

void Queue::dispatch(const Pipeline& pipeline, std::int64_t workgroups, std::span<std::uint32_t> arguments,
                     std::span<WGPUBindGroupEntry> entries) {
  const std::int64_t most = gpu_.limits.maxComputeWorkgroupsPerDimension;
  for (std::int64_t first = 0; first < workgroups; first += most) {
    const std::unique_lock lock = open_batch();
    arguments[ArgumentLayout::first_workgroup_word] = static_cast<std::uint32_t>(first);
    const std::size_t offset = round_up(arguments_.size() * word_bytes, gpu_.limits.minUniformBufferOffsetAlignment);
    arguments_.resize(offset / word_bytes);
    arguments_.insert(arguments_.end(), arguments.begin(), arguments.end());
    entries[0] = {.buffer = uniforms_.get(), .offset = offset, .size = arguments.size_bytes()};
    const WGPUBindGroupDescriptor descriptor{
        .layout = pipeline.bindings.get(), .entryCount = entries.size(), .entries = entries.data()};
    const Owned<WGPUBindGroup> group(api().wgpuDeviceCreateBindGroup(gpu_.device, &descriptor),
                                     api().wgpuBindGroupRelease);
    check("bind a kernel's buffers");

    if (pass_ == nullptr) pass_.reset(api().wgpuCommandEncoderBeginComputePass(encoder_.get(), nullptr));
    api().wgpuComputePassEncoderSetPipeline(pass_.get(), pipeline.code.get());
    api().wgpuComputePassEncoderSetBindGroup(pass_.get(), 0, group.get(), 0, nullptr);
    api().wgpuComputePassEncoderDispatchWorkgroups(
        pass_.get(), static_cast<std::uint32_t>(std::min(most, workgroups - first)), 1, 1);
  }
}

// A write takes place ahead of the whole batch that is submitted next, so earlier commands must have left.
void Queue::write(WGPUBuffer to, std::span<const std::byte> from) {
  for (std::size_t done = 0; done < from.size(); done += staging_bytes) {
    wait();
    const std::span piece = from.subspan(done, std::min(staging_bytes, from.size() - done));
    const std::size_t whole = piece.size() - piece.size() % word_bytes;
    std::array<std::byte, word_bytes> tail{};
    std::ranges::copy(piece.subspan(whole), tail.begin());
    const std::unique_lock lock = open_batch();
    if (whole > 0) api().wgpuQueueWriteBuffer(queue_, to, done, piece.data(), whole);
    if (whole < piece.size()) api().wgpuQueueWriteBuffer(queue_, to, done + whole, tail.data(), tail.size());
    check("copy to the GPU");
  }
}

void Queue::read(std::span<std::byte> to, WGPUBuffer from, Afterwards afterwards) {
  const std::scoped_lock staging_lock(staging_mutex_);
  for (std::size_t done = 0; done < to.size(); done += staging_bytes) {
    const std::span piece = to.subspan(done, std::min(staging_bytes, to.size() - done));
    const std::size_t bytes = round_up(piece.size(), word_bytes);
    std::unique_lock lock = open_batch();
    end_pass();
    api().wgpuCommandEncoderCopyBufferToBuffer(encoder_.get(), from, done, staging_.get(), 0, bytes);
    if (afterwards == Afterwards::Clear) api().wgpuCommandEncoderClearBuffer(encoder_.get(), from, done, bytes);
    lock.unlock();
    wait();
    read_staged(piece);
  }
}

// The answer comes on whichever thread polls the device. Nothing throws while the buffer is mapped, since submitting a
// copy into it would then end the process.
void Queue::read_staged(std::span<std::byte> to) {
  using Status = std::atomic<WGPUMapAsyncStatus>;
  constexpr WGPUMapAsyncStatus pending = WGPUMapAsyncStatus_Force32;
  Status status = pending;
  const auto answer = [](WGPUMapAsyncStatus result, WGPUStringView, void* target, void*) {
    *static_cast<Status*>(target) = result;
  };
  const std::size_t bytes = round_up(to.size(), word_bytes);
  api().wgpuBufferMapAsync(staging_.get(), WGPUMapMode_Read, 0, bytes,
                           {.mode = WGPUCallbackMode_AllowSpontaneous, .callback = answer, .userdata1 = &status});
  while (status == pending) api().wgpuDevicePoll(gpu_.device, 0, nullptr);
  const void* staged = nullptr;
  if (status == WGPUMapAsyncStatus_Success) {
    staged = api().wgpuBufferGetConstMappedRange(staging_.get(), 0, bytes);
    if (staged != nullptr) std::memcpy(to.data(), staged, to.size());
    api().wgpuBufferUnmap(staging_.get());
  }
  check("copy from the GPU");
  if (staged == nullptr) fail(Error::Kind::Device, "{}: could not copy from the GPU", device_kind);
}

void Queue::end_pass() {
  if (pass_ != nullptr) api().wgpuComputePassEncoderEnd(pass_.get());
  pass_.reset();
}

void Queue::begin(std::uint64_t) {
  encoder_.reset(api().wgpuDeviceCreateCommandEncoder(gpu_.device, nullptr));
  check("record commands");
  arguments_.clear();
}

// Submitting commands that are invalid ends the process, so they are checked first.
void Queue::submit(std::uint64_t batch) {
  end_pass();
  const Owned<WGPUCommandBuffer> commands(api().wgpuCommandEncoderFinish(encoder_.get(), nullptr),
                                          api().wgpuCommandBufferRelease);
  encoder_.reset();
  if (!arguments_.empty())
    api().wgpuQueueWriteBuffer(queue_, uniforms_.get(), 0, arguments_.data(), arguments_.size() * word_bytes);
  check("record commands");
  WGPUCommandBuffer only = commands.get();
  submissions_[batch % max_batches] = api().wgpuQueueSubmitForIndex(queue_, 1, &only);
}

// If a later batch has taken the slot, this waits longer than it has to.
void Queue::await(std::uint64_t batch) {
  const WGPUSubmissionIndex index = submissions_[batch % max_batches];
  api().wgpuDevicePoll(gpu_.device, 1, &index);
  check("finish the queued work");
}

}  // namespace ingot::runtime::wgpu
