// The capture device, on which operations are only noted. A captured value is a recipe that never runs: it holds its
// operands, which may be on any device, and its `node` is its place in the order of recording.
#pragma once
#include <atomic>
#include <memory>

#include "ingot/device.hpp"
#include "runtime/record.hpp"
#include "runtime/reference.hpp"

namespace ingot::runtime {

/// Null until the first capture, so that a process with none pays one test for each operation.
inline constinit std::atomic<Context*> opened_capture_device = nullptr;

/// It keeps data that is made on it in the host's memory.
Context& capture_device();
/// Frees the memory of such data that has gone, which no user can do.
void trim_capture_device() noexcept;

inline bool is_capture_device(const Context& context) { return &context == opened_capture_device.load(); }
/// Whether it stands for a result of a program's run, and so has no elements.
inline bool is_captured(const Value& value) { return is_capture_device(*value.context) && !value.is_stored(); }

/// Captures all that this thread records while it lives, except within a later DeviceScope. A thread's captures may
/// end in any order.
class Capture {
 public:
  Capture();
  ~Capture();
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  /// The capture that takes what this thread records now, if any.
  static Capture* active();

  /// Stands for a draw of the run: its seed is `id()`, and its number counts from this capture's first.
  Draw next_draw() { return {id_, draws_++}; }
  std::uint64_t id() const { return id_; }
  std::uint64_t draws() const { return draws_; }

  /// Calls that the program makes whether or not its outputs need them.
  void add_effect(Value& call) { effects_.push_back(retained(call)); }
  const std::vector<Reference>& effects() const { return effects_; }

 private:
  std::unique_ptr<DeviceScope> scope_;
  Capture* outer_;
  std::uint64_t id_, draws_ = 0;
  std::vector<Reference> effects_;
};

/// Whether an operation on this device is captured.
inline bool captures(const Context& context) {
  return opened_capture_device.load() != nullptr && (is_capture_device(context) || Capture::active() != nullptr);
}

/// As `record`, for what `captures`.
Value* record_captured(const ir::Primitive& primitive, std::span<Value* const> operands);

/// Of two captured values.
bool is_recorded_before(const Value* a, const Value* b);

}  // namespace ingot::runtime
