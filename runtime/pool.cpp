#include "runtime/pool.hpp"

#include <algorithm>
#include <bit>

#include "ir/fail.hpp"
#include "runtime/backend.hpp"
#include "runtime/driver.hpp"
#include "runtime/loans.hpp"

namespace ingot::runtime {
namespace {

// Eight classes to an octave waste at most an eighth, while sizes that vary a little still meet in one class.
constexpr int class_bits = 3;
// Sizes that keep changing leave buffers idle in ever more classes. They are released when the pool outgrows this.
constexpr std::int64_t max_reserved_over_peak = 3;
constexpr std::int64_t reserved_slack = std::int64_t{256} << 20;

thread_local bool allocates_persistently = false;

int octave_of(std::int64_t bytes) { return std::countr_zero(std::bit_floor(static_cast<std::uint64_t>(bytes))); }

std::int64_t capacity_for(std::int64_t bytes) {
  if (bytes <= buffer_granule) return buffer_granule;
  const std::int64_t spare = std::max(buffer_granule, std::int64_t{1} << (octave_of(bytes) - class_bits)) - 1;
  return (bytes + spare) & ~spare;
}

std::size_t class_of(std::int64_t capacity) {
  const int shift = octave_of(capacity) - class_bits;
  return static_cast<std::size_t>((std::int64_t{shift} << class_bits) + (capacity >> shift));
}

}  // namespace

void BufferRef::drop() noexcept {
  if (is_unique() || buffer_->references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    buffer_->pool == nullptr ? end_loan(buffer_) : buffer_->pool->give_back(buffer_);
  }
}

bool set_persistent(bool enabled) { return std::exchange(allocates_persistently, enabled); }

BufferRef Pool::allocate(std::int64_t bytes) {
  BufferRef buffer;
  Want want{bytes};
  allocate({&want, 1}, {&buffer, 1});
  return buffer;
}

void Pool::allocate(std::span<Want> wants, std::span<BufferRef> slots) {
  if (wants.empty()) return;
  try {
    return fill(wants, slots);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::OutOfMemory || !make_room_()) throw;
  }
  fill(wants, slots);
}

void Pool::fill(std::span<Want> wants, std::span<BufferRef> slots) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [bytes, slot, last] : wants) {
    if (allocates_persistently || slots[slot] || last == nullptr) continue;
    if (last->is_idle && last->capacity == capacity_for(bytes)) slots[slot] = BufferRef(lend(last));
  }
  for (auto& [bytes, slot, last] : wants) {
    if (!slots[slot]) slots[slot] = BufferRef(last = allocates_persistently ? take_persistent(bytes) : take(bytes));
  }
}

Buffer* Pool::take(std::int64_t bytes) {
  const std::int64_t capacity = capacity_for(bytes);
  Buffer* idle = idle_[class_of(capacity)];
  return lend(idle != nullptr ? idle : reserve(capacity, bytes));
}

Buffer* Pool::take_persistent(std::int64_t bytes) {
  Buffer* buffer = reserve(std::max(buffer_granule, ir::round_up(bytes, buffer_granule)), bytes);
  buffer->is_persistent = true;
  persistent_ += buffer->capacity;
  return lend(buffer);
}

Buffer* Pool::lend(Buffer* buffer) {
  if (std::exchange(buffer->is_idle, false)) {
    Buffer *previous = buffer->previous_free, *next = buffer->next_free;
    (previous != nullptr ? previous->next_free : idle_[class_of(buffer->capacity)]) = next;
    if (next != nullptr) next->previous_free = previous;
  }
  ++allocations_;
  in_use_ += buffer->capacity;
  peak_ = std::max(peak_, in_use_);
  return buffer;
}

void Pool::give_back(Buffer* buffer) noexcept {
  buffer->references.store(0, std::memory_order_relaxed);
  if (buffer->is_persistent) hardware_.release(buffer->memory);  // which may wait, so not under the lock
  const std::scoped_lock lock(mutex_);
  in_use_ -= buffer->capacity;
  if (std::exchange(buffer->is_persistent, false)) {
    persistent_ -= buffer->capacity;
    return note_released(buffer);
  }
  buffer->is_idle = true;
  buffer->previous_free = nullptr;
  buffer->next_free = std::exchange(idle_[class_of(buffer->capacity)], buffer);
  if (buffer->next_free != nullptr) buffer->next_free->previous_free = buffer;
}

Buffer* Pool::reserve(std::int64_t capacity, std::int64_t wanted) {
  if (without_memory_ == nullptr) without_memory_ = &buffers_.emplace_back();
  if (reserved_ + capacity > max_reserved_over_peak * std::max(peak_, capacity) + reserved_slack) release_idle();
  void* memory = try_reserve(capacity);
  if (memory == nullptr) {
    release_idle();
    memory = try_reserve(capacity);
  }
  if (memory == nullptr) {
    fail(Error::Kind::OutOfMemory, "{} is out of memory: {} bytes are wanted, with {} in use{}", device_name_, wanted,
         in_use_, limit_ == 0 ? "" : fmt::format(" and a limit of {}", limit_));
  }
  Buffer* buffer = std::exchange(without_memory_, without_memory_->next_free);
  buffer->memory = memory;
  buffer->capacity = capacity;
  buffer->pool = this;
  reserved_ += capacity;
  return buffer;
}

void* Pool::try_reserve(std::int64_t capacity) {
  if (limit_ != 0 && reserved_ + capacity > limit_) return nullptr;
  return hardware_.allocate(static_cast<std::size_t>(capacity));
}

void Pool::release_idle() {
  for (Buffer*& idle : idle_) {
    while (idle != nullptr) {
      Buffer* buffer = std::exchange(idle, idle->next_free);
      hardware_.release(buffer->memory);
      note_released(buffer);
    }
  }
}

void Pool::note_released(Buffer* buffer) {
  reserved_ -= buffer->capacity;
  buffer->is_idle = false;
  buffer->next_free = std::exchange(without_memory_, buffer);
}

void Pool::set_limit(std::int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  limit_ = bytes;
  if (limit_ != 0 && reserved_ > limit_) release_idle();
}

std::int64_t Pool::spare_bytes() const {
  const std::scoped_lock lock(mutex_);
  return limit_ == 0 ? INT64_MAX : limit_ - reserved_;
}

void Pool::trim() {
  const std::scoped_lock lock(mutex_);
  release_idle();
}

void Pool::report(Stats& stats) const {
  const std::scoped_lock lock(mutex_);
  stats.allocations = allocations_;
  stats.bytes_in_use = in_use_;
  stats.bytes_reserved = reserved_;
  stats.peak_bytes = peak_;
  stats.bytes_persistent = persistent_;
}

}  // namespace ingot::runtime
