// A device's memory, kept for reuse in size classes.
//
// A device has one in-order queue, so a buffer can be handed out again as soon as its last use is queued.
#pragma once
#include <array>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <string>

#include "ingot/device.hpp"
#include "runtime/buffer.hpp"

namespace ingot::runtime {

class Hardware;

/// A buffer that a plan needs on each run.
struct Want {
  std::int64_t bytes = 0;
  int slot = 0;
  Buffer* last = nullptr;  ///< what it got before. The pool's lock guards it
};

/// Whether what this thread allocates from now on has its exact size, and is never idle. Returns the setting before.
bool set_persistent(bool enabled);

class Pool {
 public:
  /// `make_room` is the last resort, which tells whether it may have freed anything. It runs under no pool's lock.
  Pool(Hardware& hardware, std::string device_name, std::function<bool()> make_room)
      : hardware_(hardware), device_name_(std::move(device_name)), make_room_(std::move(make_room)) {}

  /// Throws an OutOfMemory error if the memory is not there even with every idle buffer released.
  BufferRef allocate(std::int64_t bytes);
  /// Fills the wants' slots. Each gets the buffer that it had last time if that is idle, so that the addresses in a
  /// replay stay the same while no plan keeps memory to itself.
  void allocate(std::span<Want> wants, std::span<BufferRef> slots);
  void give_back(Buffer* buffer) noexcept;

  void set_limit(std::int64_t bytes);
  /// How much more may be reserved under the limit. With none, INT64_MAX.
  std::int64_t spare_bytes() const;
  void trim();
  /// Fills in the counters that concern memory.
  void report(Stats& stats) const;

 private:
  static constexpr std::size_t class_count = 512;

  void fill(std::span<Want> wants, std::span<BufferRef> slots);
  Buffer* take(std::int64_t bytes);
  Buffer* take_persistent(std::int64_t bytes);
  Buffer* lend(Buffer* buffer);
  Buffer* reserve(std::int64_t capacity, std::int64_t wanted);
  void* try_reserve(std::int64_t capacity);
  void release_idle();
  void note_released(Buffer* buffer);

  Hardware& hardware_;
  std::string device_name_;
  std::function<bool()> make_room_;
  mutable std::mutex mutex_;
  std::array<Buffer*, class_count> idle_{};
  std::deque<Buffer> buffers_;  // none is destroyed, since a Want may point to it
  Buffer* without_memory_ = nullptr;
  std::int64_t limit_ = 0, allocations_ = 0, in_use_ = 0, reserved_ = 0, peak_ = 0, persistent_ = 0;
};

}  // namespace ingot::runtime
