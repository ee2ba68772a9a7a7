#pragma once
#include <cstddef>
#include <memory>
#include <span>

#include "ingot/tensor.hpp"

namespace ingot {

/// For making weights. What this thread allocates in it, on any device, has its exact size, stays out of the pool, and
/// goes back to the system when it is freed. It flushes the thread's work when it begins and when it ends.
class PersistentScope {
 public:
  [[nodiscard]] PersistentScope();
  ~PersistentScope();
  PersistentScope(const PersistentScope&) = delete;
  PersistentScope& operator=(const PersistentScope&) = delete;

 private:
  bool outer_;
};

/// Host memory that a device copies from and to while the host goes on. Where a device has no pinned memory, it is
/// plain, and a copy is done when its call returns. One thread uses it at a time.
class StagingBuffer {
 public:
  explicit StagingBuffer(std::int64_t bytes, Device device = default_device(), Caller = {});
  StagingBuffer(StagingBuffer&&) noexcept;
  StagingBuffer& operator=(StagingBuffer&&) noexcept;
  ~StagingBuffer();  ///< Waits for its copies.

  std::int64_t size() const;  ///< in bytes
  bool is_pinned() const;

  /// A tensor on the buffer's device, from its first bytes. As a Bool, any byte but 0 is true.
  Tensor upload(const Shape& shape, DType dtype, Caller = {});
  /// Submits a tensor's work, and a copy of its elements to the first bytes. The tensor is on the buffer's card.
  void read(const Tensor& tensor, Caller = {});

  /// Whether its copies are done, so that `bytes` will not wait.
  bool is_ready() const;
  /// Waits for its copies, and for no later work. If the tensor last read is spoiled, throws that error, once. The
  /// span is the caller's until the next `upload` or `read`.
  std::span<std::byte> bytes();
  template <Arithmetic T>
  std::span<T> elements() {
    const std::span<std::byte> all = bytes();
    return {reinterpret_cast<T*>(all.data()), all.size() / sizeof(T)};
  }

 private:
  struct State;
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace ingot
