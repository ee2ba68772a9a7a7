// The seam between the JIT backend and a device that runs generated code. Each driver is a plug-in.
#pragma once
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "codegen/kir/kernel.hpp"
#include "ir/target.hpp"

namespace ingot {
class Executor;
}
namespace ingot::codegen {
struct UserKernel;
}

namespace ingot::runtime {

/// A text form of a kernel, for dumps.
struct Listing {
  std::string extension;  ///< "cu", "ptx"
  std::string text;
};

struct Binary {
  std::string code;
  std::vector<Listing> listings = {};
};

/// A kernel that is ready to launch.
class LoadedKernel {
 public:
  virtual ~LoadedKernel() = default;
  /// Queues a run with one argument for each parameter. Allocates nothing on the heap.
  virtual void launch(std::int64_t workgroups, std::span<const std::uint64_t> arguments) const = 0;
};

/// One run of a kernel.
struct Dispatch {
  const LoadedKernel* kernel = nullptr;
  std::int64_t workgroups = 0;
  std::span<const std::uint64_t> arguments;

  void launch() const { kernel->launch(workgroups, arguments); }
};

/// Dispatches that the device keeps, so that queueing them all again costs the host next to nothing. One thread uses it
/// at a time. Neither rebinding nor destroying it disturbs a run that is queued.
class Replay {
 public:
  virtual ~Replay() = default;
  /// Gives the dispatch at this place other arguments, from the next run on.
  virtual void rebind(std::size_t place, std::span<const std::uint64_t> arguments) = 0;
  virtual void run() = 0;
};

/// A place in a device's queue.
class Event {
 public:
  virtual ~Event() = default;
  /// Whether the work before it is done.
  virtual bool is_reached() const = 0;
  virtual void wait() const = 0;
};

/// An event that notes the device's clock.
class Stamp : public Event {
 public:
  /// Both are reached, and of one queue.
  virtual double seconds_since(const Stamp& earlier) const = 0;
};

/// Memory and one in-order queue. Any thread may call any method, at the same time as others. Failures are Errors.
class Hardware {
 public:
  virtual ~Hardware() = default;

  virtual std::string description() const = 0;
  virtual bool accelerates(DType dtype) const = 0;
  /// Whether kernels can have this type. Those that need another run on the host.
  virtual bool computes(DType /*dtype*/) const { return true; }
  /// Whether it is a GPU that the CPU only imitates.
  virtual bool is_software() const { return false; }

  /// Null when the memory is not there.
  virtual void* allocate(std::size_t bytes) = 0;
  /// Queued work may still be using the memory.
  virtual void release(void* memory) noexcept = 0;
  /// Zeroed words that kernels and the host both reach at this address. They are never released.
  virtual std::uint32_t* allocate_flags(std::size_t count) = 0;

  /// Ordered after queued work. The caller's memory is free again when these return.
  virtual void upload(void* to, std::span<const std::byte> from) = 0;
  virtual void download(std::span<std::byte> to, const void* from) = 0;

  /// Host memory that the device copies from and to by itself. Null if it has no such thing.
  virtual void* allocate_pinned(std::size_t /*bytes*/) { return nullptr; }
  virtual void release_pinned(void* /*memory*/) noexcept {}
  /// The host's side is pinned if the device has such memory, and may be in use until a later mark is reached.
  virtual void queue_upload(void* to, std::span<const std::byte> from) { upload(to, from); }
  virtual void queue_download(std::span<std::byte> to, const void* from) { download(to, from); }
  /// Queues a copy from another device, ordered in both queues. False if the two have no way but through the host.
  virtual bool copy_from(Hardware& /*source*/, void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) {
    return false;
  }

  /// Encloses each flush: its planning, compiling and launches.
  virtual void submit(const std::function<void()>& flush) { flush(); }
  /// Later work runs after all that is now in the other's queue.
  virtual void follow(Hardware& other) { other.wait(); }
  /// Null if the device has no clock of its own.
  virtual std::unique_ptr<Stamp> stamp() { return nullptr; }
  /// Returns when all queued work is done.
  virtual void wait() = 0;
  /// The end of what ingot has queued. Null if all is done, which by default it waits for.
  virtual std::unique_ptr<Event> mark() {
    wait();
    return nullptr;
  }

  /// What the addresses from `allocate` are, which says whose memory it can borrow.
  enum class Addresses : std::uint8_t { Opaque, Host, Cuda, Hip };
  virtual Addresses addresses() const { return Addresses::Opaque; }
  /// Of every buffer that a graph is given, in bytes.
  virtual int alignment() const { return 1; }
  /// The `cudaStream_t` or `hipStream_t` that is the queue, if `addresses` are theirs.
  virtual void* native_stream() const { return nullptr; }

  /// Has the executor run kernels or, with none, this many threads of its own. False if it runs on no threads.
  virtual bool use_threads(int /*count*/, const std::shared_ptr<Executor>& /*executor*/) { return false; }

  /// Null if it runs no source text. Throws an Argument error with the compiler's messages.
  virtual std::unique_ptr<LoadedKernel> load_source(const codegen::UserKernel& /*kernel*/) { return nullptr; }
};

class Driver : public Hardware {
 public:
  virtual const ir::Target& target() const = 0;
  int alignment() const override { return target().vector_bytes; }
  /// Whether loaded kernels check accesses against kir::Parameter::size, and so serve only the sizes they came with.
  virtual bool checks_sizes() const { return false; }
  virtual Binary compile(const kir::Kernel& kernel, bool with_listings) = 0;
  /// The result may be destroyed while its launches are still queued.
  virtual std::unique_ptr<LoadedKernel> load(const kir::Kernel& kernel, const Binary& binary) = 0;

  /// All that a binary assumes beside its kernel. It may be saved, and loaded by any driver that says the same.
  virtual std::string binary_kind() const { return target().architecture; }
  /// Differs between compilers that may give different binaries. Does not load the compiler.
  virtual std::string compiler_version() const { return {}; }

  /// The driver of the same card whose queue is this native stream. It shares this one's memory and loaded kernels.
  virtual Driver* on_stream(void* /*stream*/) { return nullptr; }
  /// On this driver's queue, whichever driver of the card loaded the kernel.
  virtual void launch(const Dispatch& dispatch) { dispatch.launch(); }
  /// Queues nothing, and copies the arguments. The kernels outlive the result. Null if launching is as quick.
  virtual std::unique_ptr<Replay> record(std::span<const Dispatch> /*dispatches*/) { return nullptr; }
  /// The seconds that the device takes for what `queue_work` queues. Waits for it. By default the host's clock tells.
  virtual double time(const std::function<void()>& queue_work);
};

}  // namespace ingot::runtime

/// The one symbol of the plug-in `libingot-NAME.so`, which lies beside the library and serves the devices "NAME" and
/// "NAME:ordinal". Throws a Device error that says what is missing. The driver is never destroyed.
extern "C" [[gnu::visibility("default")]] ingot::runtime::Driver* ingot_open_driver(int ordinal);
