// A piece of device memory, shared by counting.
#pragma once
#include <atomic>
#include <cstdint>
#include <utility>

namespace ingot::runtime {

class Pool;
struct Loan;

struct Buffer {
  void* memory = nullptr;
  std::int64_t capacity = 0;
  Pool* pool = nullptr;
  std::atomic<std::int32_t> references = 0;
  Loan* loan = nullptr;  ///< if the memory is someone else's

  // The pool's own.
  bool is_idle = false, is_persistent = false;
  Buffer *next_free = nullptr, *previous_free = nullptr;
};

/// The last reference gives the buffer back to its pool.
class BufferRef {
 public:
  BufferRef() = default;
  explicit BufferRef(Buffer* buffer) : buffer_(buffer) {
    if (buffer_ != nullptr) buffer_->references.fetch_add(1, std::memory_order_relaxed);
  }
  BufferRef(const BufferRef& other) : BufferRef(other.buffer_) {}
  BufferRef(BufferRef&& other) noexcept : buffer_(std::exchange(other.buffer_, nullptr)) {}
  BufferRef& operator=(BufferRef other) noexcept {
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  ~BufferRef() {
    if (buffer_ != nullptr) drop();
  }

  explicit operator bool() const { return buffer_ != nullptr; }
  void* memory() const { return buffer_->memory; }
  bool is_unique() const { return buffer_->references.load(std::memory_order_acquire) == 1; }
  bool is_borrowed() const { return buffer_->loan != nullptr; }

 private:
  void drop() noexcept;

  Buffer* buffer_ = nullptr;
};

}  // namespace ingot::runtime
