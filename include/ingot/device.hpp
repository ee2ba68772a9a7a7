#pragma once
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/dtype.hpp"

namespace ingot {

namespace runtime {
class Context;
}
class Executor;

/// What a device can do with a type: hold it, compute on it, and compute on it in hardware of that width.
struct DTypeUsage {
  bool storage, arithmetic, accelerated;
};

/// A device's counters, since the program started.
struct Stats {
  std::int64_t ops;          ///< primitives recorded and flushed
  std::int64_t plans;        ///< graphs planned; a repeated graph is planned once
  std::int64_t compiles;     ///< kernels compiled
  std::int64_t cache_loads;  ///< kernels loaded from disk
  std::int64_t launches;     ///< kernels run; copies from and to the host are none
  std::int64_t replays;      ///< flushes that ran an earlier plan again
  std::int64_t fallbacks;    ///< times that a kernel could not be built, so that a slower path ran
  std::int64_t allocations;  ///< buffers taken from the pool
  std::int64_t bytes_in_use, bytes_reserved, peak_bytes;
  std::int64_t tunings;           ///< kernels whose candidates were timed
  std::int64_t bytes_persistent;  ///< of those in use, what was allocated in a PersistentScope
};

/// A place where tensors live and kernels run. Cheap to copy; a device stays open until the program ends.
class Device {
 public:
  /// "host", "cpu", "cuda", "cuda:1", "rocm", "vulkan", "wgpu", "metal", "torch", "torch:cuda:0",
  /// "remote://HOST:PORT/cuda:0". One that is not available throws, saying what is missing.
  Device(std::string_view name);
  Device(const char* name);
  Device(const std::string& name);
  Device(std::nullptr_t) = delete;

  /// The devices that open on this machine, fastest first.
  static std::vector<Device> available();
  /// A CUDA device whose work is ordered on the caller's `cudaStream_t`, which must outlive that work.
  static Device cuda_on_stream(int ordinal, void* cuda_stream);

  std::string name() const;         ///< "cuda:0". Devices with one name share a card, and tensors without a copy
  std::string description() const;  ///< "NVIDIA H100 80GB HBM3"
  DTypeUsage usage(DType dtype) const;
  bool operator==(const Device&) const = default;

  void flush() const;  ///< Submits what this thread recorded.
  void sync() const;   ///< Flushes, and waits.
  /// The `cudaStream_t` or `hipStream_t` that flushed work is ordered on. Throws for a device that has none.
  void* native_stream() const;

  /// How many threads run the CPU's kernels. Zero is one for each core.
  void set_threads(int count) const;
  /// Has the caller's thread pool run the CPU's kernels. Null goes back to ingot's own.
  void set_executor(std::shared_ptr<Executor> executor) const;

  void seed(std::uint64_t seed) const;
  std::uint64_t current_seed() const;
  std::vector<std::byte> rng_state() const;
  void restore_rng_state(std::span<const std::byte> state) const;

  /// With fusion off, each primitive runs as a kernel of its own. Applies from the next flush.
  void set_fusion(bool enabled) const;
  /// Makes a program repeat bit for bit on this device: no tuning, and no float atomics. Applies from the next flush.
  void set_deterministic(bool enabled) const;
  /// Past this many reserved bytes, allocation throws an OutOfMemory error. Zero lifts the limit.
  void set_memory_limit(std::int64_t bytes) const;
  /// Gives the pool's unused memory back to the system.
  void trim_memory() const;
  Stats stats() const;

  /// Writes the plans, tunings and kernels used so far to a folder that can be moved and shipped.
  void save_state(const std::filesystem::path& folder) const;
  /// Makes such a folder's work ready for use. It holds code, so load only what you trust.
  void load_state(const std::filesystem::path& folder) const;

#ifndef INGOT_INSIDE
 private:
#endif
  explicit Device(runtime::Context& context) : context_(&context) {}
  runtime::Context& context() const { return *context_; }

 private:
  runtime::Context* context_;
};

/// The innermost DeviceScope of this thread, else INGOT_DEVICE, else the fastest available device.
Device default_device();

/// Makes a device this thread's default until the scope ends.
class DeviceScope {
 public:
  [[nodiscard]] explicit DeviceScope(Device device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  runtime::Context* outer_;
};

std::ostream& operator<<(std::ostream& out, const Device& device);
std::ostream& operator<<(std::ostream& out, const Stats& stats);

}  // namespace ingot
