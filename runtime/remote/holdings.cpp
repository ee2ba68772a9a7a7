#include "runtime/remote/holdings.hpp"

#include <algorithm>
#include <utility>

#include "ir/fail.hpp"
#include "runtime/remote/protocol.hpp"

namespace ingot::runtime::remote {
namespace {

std::byte* at(void* memory, std::int64_t offset) { return static_cast<std::byte*>(memory) + offset; }
std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

}  // namespace

std::uint32_t* FlagBlocks::take() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return hardware_.allocate_flags(flags_per_block);
  std::uint32_t* block = idle_.back();
  idle_.pop_back();
  return block;
}

void FlagBlocks::give_back(std::uint32_t* block) {
  std::fill_n(block, flags_per_block, 0);
  const std::scoped_lock lock(mutex_);
  idle_.push_back(block);
}

Holdings::~Holdings() {
  for (auto& [id, buffer] : buffers_) drop_memory(buffer);
  drop_scratch();
  try {
    hardware_.wait();
    for (std::uint32_t* block : blocks_) flag_blocks_.give_back(block);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a broken device may yet raise them, so none goes back
  }
}

void Holdings::require_room(std::uint64_t bytes) const {
  if (std::cmp_less_equal(bytes, limit_ - charged_)) return;
  fail(Error::Kind::OutOfMemory,
       "the server is out of memory: {} bytes are wanted, with {} in use and a limit of {} for each client", bytes,
       charged_, limit_);
}

void Holdings::charge(std::int64_t bytes) {
  require_room(static_cast<std::uint64_t>(bytes));
  charged_ += bytes;
  if (used_bytes() > limit_) drop_scratch();
}

void Holdings::add_buffer(std::uint64_t id, std::uint64_t bytes) {
  if (id == 0 || buffers_.contains(id)) fail(Error::Kind::Argument, "{} cannot be the id of a new buffer", id);
  if (bytes == 0) fail(Error::Kind::Argument, "buffer {} is empty", id);
  require_room(bytes);  // which makes it small enough to round
  charge(buffer_cost(static_cast<std::int64_t>(bytes)));
  buffers_[id].bytes = ir::round_up(static_cast<std::int64_t>(bytes), buffer_granule);
}

void Holdings::remove_buffer(std::uint64_t id) {
  ClientBuffer& removed = buffer(id, 0);
  drop_memory(removed);
  refund(buffer_cost(removed.bytes));
  buffers_.erase(id);
  if (arriving_.buffer == id) arriving_ = {};
  drop_scratch();  // a client's pool releases a buffer only when memory is wanted back
}

ClientBuffer& Holdings::buffer(std::uint64_t id, std::uint64_t bytes) {
  const auto found = buffers_.find(id);
  if (found == buffers_.end()) fail(Error::Kind::Argument, "this client has no buffer {}", id);
  if (std::cmp_greater(bytes, found->second.bytes)) {
    fail(Error::Kind::Argument, "buffer {} has {} bytes, not {}", id, found->second.bytes, bytes);
  }
  return found->second;
}

void* Holdings::memory_of(ClientBuffer& buffer) {
  if (buffer.memory != nullptr) return buffer.memory;
  void* memory = hardware_.allocate(static_cast<std::size_t>(buffer.bytes));
  if (memory == nullptr) {
    fail(Error::Kind::OutOfMemory, "the server's device is out of memory: {} bytes are wanted", buffer.bytes);
  }
  try {
    zero(memory, buffer.bytes);
  } catch (...) {
    hardware_.release(memory);
    throw;
  }
  return buffer.memory = memory;
}

void Holdings::zero(void* memory, std::int64_t bytes) {
  const std::vector<std::byte> zeros(is_addressable() ? std::min(bytes, chunk_bytes) : bytes);
  for (std::int64_t done = 0; done < bytes; done += std::ssize(zeros)) {
    hardware_.upload(at(memory, done), std::span(zeros).first(std::min(std::ssize(zeros), bytes - done)));
  }
}

void Holdings::drop_memory(ClientBuffer& buffer) noexcept {
  if (buffer.memory != nullptr) hardware_.release(std::exchange(buffer.memory, nullptr));
}

std::vector<void*> Holdings::take_scratch(std::span<const std::int64_t> sizes, std::int64_t other_bytes) {
  std::int64_t wanted = other_bytes;
  for (const std::int64_t size : sizes) wanted += buffer_cost(std::clamp<std::int64_t>(size, 1, limit_));
  if (wanted <= limit_) most_scratch_ = std::max(most_scratch_, wanted);
  require_room(static_cast<std::uint64_t>(wanted));
  widen_scratch(sizes);
  if (used_bytes() + other_bytes > limit_) {
    drop_scratch();
    widen_scratch(sizes);
  }
  std::vector<void*> memory;
  for (ClientBuffer& buffer : std::span(scratch_).first(sizes.size())) memory.push_back(memory_of(buffer));
  return memory;
}

std::int64_t Holdings::scratch_bytes() const {
  std::int64_t bytes = 0;
  for (const ClientBuffer& buffer : scratch_) bytes += buffer_cost(buffer.bytes);
  return bytes;
}

void Holdings::widen_scratch(std::span<const std::int64_t> sizes) {
  scratch_.resize(std::max(scratch_.size(), sizes.size()));
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const std::int64_t bytes = ir::round_up(std::max<std::int64_t>(sizes[i], 1), buffer_granule);
    if (scratch_[i].bytes >= bytes) continue;
    drop_memory(scratch_[i]);
    scratch_[i].bytes = bytes;
  }
}

void Holdings::drop_scratch() noexcept {
  for (ClientBuffer& buffer : scratch_) drop_memory(buffer);
  scratch_.clear();
}

void Holdings::write(ClientBuffer& buffer, std::string_view data) try {
  buffer.failure = nullptr;
  hardware_.upload(memory_of(buffer), bytes_of(data));
} catch (const Error& error) {
  buffer.failure = std::make_shared<Error>(error);
}

void Holdings::write_chunk(std::uint64_t id, std::string_view data, bool has_more) {
  if (arriving_.buffer != 0 && arriving_.buffer != id) {
    fail(Error::Kind::Argument, "an upload to buffer {} begins before that to {} has ended", id, arriving_.buffer);
  }
  if (data.empty()) fail(Error::Kind::Argument, "an upload to buffer {} has no data", id);
  ClientBuffer& target = buffer(id, arriving_.bytes + data.size());
  if (std::exchange(arriving_.buffer, id) == 0) target.failure = nullptr;
  try {
    if (target.failure == nullptr) store(target, data, has_more);
  } catch (const Error& error) {
    target.failure = std::make_shared<Error>(error);
  }
  arriving_.bytes += std::ssize(data);
  if (has_more) return;
  const Arriving done = std::exchange(arriving_, {});  // an assignment alone might keep the string's memory
}

void Holdings::store(ClientBuffer& buffer, std::string_view data, bool has_more) {
  void* memory = memory_of(buffer);
  if (is_addressable()) return hardware_.upload(at(memory, arriving_.bytes), bytes_of(data));
  if (has_more) arriving_.gathered.reserve(static_cast<std::size_t>(buffer.bytes));
  arriving_.gathered += data;
  if (!has_more) hardware_.upload(memory, bytes_of(arriving_.gathered));
}

void Holdings::read(ClientBuffer& buffer, std::int64_t bytes, const std::function<void(std::string)>& take_chunk) {
  if (buffer.failure) throw Error(*buffer.failure);
  void* memory = memory_of(buffer);
  const auto download = [&](std::int64_t offset, std::int64_t count) {
    std::string data(static_cast<std::size_t>(count), '\0');
    hardware_.download(std::as_writable_bytes(std::span(data)), at(memory, offset));
    return data;
  };
  const std::string whole = is_addressable() ? "" : download(0, bytes);
  for (std::int64_t done = 0; done < bytes; done += chunk_bytes) {
    const std::int64_t count = std::min(chunk_bytes, bytes - done);
    take_chunk(is_addressable() ? download(done, count) : whole.substr(done, count));
  }
}

void Holdings::add_flags() {
  charge(flag_block_cost);
  blocks_.push_back(flag_blocks_.take());
  is_lent_.resize(blocks_.size() * flags_per_block);
}

std::uint32_t& Holdings::flag(std::uint64_t number) const {
  return blocks_[number / flags_per_block][number % flags_per_block];
}

std::uint32_t* Holdings::lend_flag(std::uint64_t number) {
  if (number >= is_lent_.size() || number > UINT32_MAX)
    fail(Error::Kind::Argument, "this client has no flag {}", number);
  if (!is_lent_[number]) lent_.push_back(static_cast<std::uint32_t>(number));
  is_lent_[number] = true;
  return &flag(number);
}

std::vector<std::uint32_t> Holdings::settle() {
  hardware_.wait();
  std::vector<std::uint32_t> raised;
  for (const std::uint32_t number : lent_) {
    if (std::exchange(flag(number), 0) != 0) raised.push_back(number);
    is_lent_[number] = false;
  }
  lent_.clear();
  return raised;
}

}  // namespace ingot::runtime::remote
