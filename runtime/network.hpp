// The seams between collectives and the libraries that carry them: MPI and NCCL, each behind a plug-in.
#pragma once
#include <chrono>
#include <functional>

#include "runtime/driver.hpp"

namespace ingot::runtime {

/// One rank's side of a collective.
struct Transfer {
  enum class Kind : std::uint8_t { AllReduce, AllGather, ReduceScatter, Broadcast };
  enum class Fold : std::uint8_t { Sum, Min, Max };

  Kind kind;
  Fold fold = Fold::Sum;  ///< floats are only summed
  int root = 0;
  DType dtype = DType::U8;  ///< of 32 or 64 bits, where it is folded
  /// Of elements. Where one side holds a part for each rank, those of one part.
  std::int64_t count = 0;
  const void* from = nullptr;
  void* to = nullptr;  ///< may be `from` in an all-reduce or a broadcast

  std::size_t part_bytes() const { return static_cast<std::size_t>(count * ir::size_of(dtype)); }
};

/// The processes of a job, and transfers between their hosts' memory. One thread uses it at a time.
class Network {
 public:
  using Seconds = std::chrono::duration<double>;
  /// MPI counts in `int`.
  static constexpr std::int64_t max_count = INT32_MAX;

  virtual ~Network() = default;
  /// Waits for the transfer. If it throws, the memory may still be in use, and nothing more can be transferred.
  virtual void run(const Transfer& transfer, Seconds timeout) = 0;
  /// The same, but it may go on in the background until `finish` or `run`, which then throw for it.
  virtual void start(const Transfer& transfer, Seconds timeout) { run(transfer, timeout); }
  virtual void finish() {}

  int rank = 0, size = 1, local_rank = 0;
};

/// Transfers between the ranks' devices. One thread uses it at a time.
class Transport {
 public:
  virtual ~Transport() = default;
  /// Begins after the work that is in the device's queue, and goes on beside later work.
  virtual void start(const Transfer& transfer) = 0;
  /// The device's later work comes after all that was started.
  virtual void finish() = 0;
  virtual void run(const Transfer& transfer) {
    start(transfer);
    finish();
  }
};

}  // namespace ingot::runtime

/// The entry of the plug-in "mpi", which is called once. `leave` is the network's last use, when the process or its MPI
/// ends. `is_sound` says whether the other ranks can still be waited for. The network is never destroyed.
extern "C" [[gnu::visibility("default")]] ingot::runtime::Network* ingot_open_network(void (*leave)(),
                                                                                      bool (*is_sound)());

/// In the plug-in "cuda". Throws a Device error if NCCL is missing, with no word to other ranks.
extern "C" [[gnu::visibility("default")]] void ingot_require_nccl();
/// Every rank calls it. `share` overwrites the bytes with rank 0's. The transport is never destroyed.
extern "C" [[gnu::visibility("default")]] ingot::runtime::Transport* ingot_open_nccl(
    ingot::runtime::Hardware& gpu, int rank, int size, const std::function<void(std::span<std::byte>)>& share);
