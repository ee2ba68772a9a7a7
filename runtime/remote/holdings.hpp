// The device memory that a server keeps for one client. Every id and size here is the client's word, and is checked.
#pragma once
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/error.hpp"
#include "runtime/driver.hpp"

namespace ingot::runtime::remote {

/// A device never releases flags, so its clients pass them on.
class FlagBlocks {
 public:
  explicit FlagBlocks(Hardware& hardware) : hardware_(hardware) {}
  std::uint32_t* take();
  /// No queued work may use it.
  void give_back(std::uint32_t* block);

 private:
  Hardware& hardware_;
  std::mutex mutex_;
  std::vector<std::uint32_t*> idle_;
};

/// Null for none.
using Failure = std::shared_ptr<const Error>;

struct ClientBuffer {
  std::int64_t bytes = 0;
  void* memory = nullptr;  ///< none until it is first used
  /// Why the upload or the run that should have filled it did not. Whatever reads it fails with this.
  Failure failure = nullptr;
  std::int64_t last_run = 0;  ///< that bound it
  bool is_written_by_last_run = false;
};

class Holdings {
 public:
  Holdings(Hardware& hardware, FlagBlocks& flag_blocks, std::int64_t limit)
      : hardware_(hardware), flag_blocks_(flag_blocks), limit_(limit) {}
  ~Holdings();
  Holdings(const Holdings&) = delete;
  Holdings& operator=(const Holdings&) = delete;

  Hardware& hardware() const { return hardware_; }
  std::int64_t limit() const { return limit_; }
  std::int64_t used_bytes() const { return charged_ + scratch_bytes(); }
  /// The account that the client keeps too. Throws an OutOfMemory error past the limit. Scratch makes way.
  void charge(std::int64_t bytes);
  void refund(std::int64_t bytes) { charged_ -= bytes; }

  void add_buffer(std::uint64_t id, std::uint64_t bytes);
  void remove_buffer(std::uint64_t id);
  /// Throws an Argument error unless the client has this one, with at least so many bytes.
  ClientBuffer& buffer(std::uint64_t id, std::uint64_t bytes);
  /// New memory is zeroed, since it was someone else's. Throws if the device has none.
  void* memory_of(ClientBuffer& buffer);

  /// Memory that serves until the next call, and that all runs share, since they are in one queue. Throws an
  /// OutOfMemory error unless it fits under the limit, along with so many bytes that the run takes elsewhere.
  std::vector<void*> take_scratch(std::span<const std::int64_t> sizes, std::int64_t other_bytes);
  /// The most that was asked for and could ever fit.
  std::int64_t most_scratch_bytes() const { return most_scratch_; }

  // These leave a failure of the device in the buffer.
  void write(ClientBuffer& buffer, std::string_view data);
  void write_chunk(std::uint64_t id, std::string_view data, bool has_more);
  /// Gives the start of a buffer in chunks, or throws its failure.
  void read(ClientBuffer& buffer, std::int64_t bytes, const std::function<void(std::string)>& take_chunk);

  void add_flags();
  /// For a run that is about to be queued.
  std::uint32_t* lend_flag(std::uint64_t number);
  /// Waits for the device, and lowers the flags that it returns.
  std::vector<std::uint32_t> settle();

 private:
  /// An upload between two of its chunks.
  struct Arriving {
    std::uint64_t buffer = 0;
    std::int64_t bytes = 0;
    std::string gathered;
  };

  /// Whether a copy can start inside a buffer. If not, a tensor passes through the host's memory whole.
  bool is_addressable() const { return hardware_.addresses() != Hardware::Addresses::Opaque; }
  void require_room(std::uint64_t bytes) const;
  void drop_memory(ClientBuffer& buffer) noexcept;
  std::int64_t scratch_bytes() const;
  void widen_scratch(std::span<const std::int64_t> sizes);
  void drop_scratch() noexcept;
  void zero(void* memory, std::int64_t bytes);
  void store(ClientBuffer& buffer, std::string_view data, bool has_more);
  std::uint32_t& flag(std::uint64_t number) const;

  Hardware& hardware_;
  FlagBlocks& flag_blocks_;
  std::int64_t limit_, charged_ = 0, most_scratch_ = 0;
  std::map<std::uint64_t, ClientBuffer> buffers_;
  std::vector<ClientBuffer> scratch_;
  Arriving arriving_;
  std::vector<std::uint32_t*> blocks_;
  std::vector<bool> is_lent_;  // by flag
  std::vector<std::uint32_t> lent_;
};

}  // namespace ingot::runtime::remote
