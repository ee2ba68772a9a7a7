// Work shared between the processes that `mpirun` starts. See docs/distributed.md.
#pragma once
#include <cstdint>
#include <optional>

#include "ingot/files.hpp"
#include "ingot/operand.hpp"

namespace ingot {

namespace distributed {
class Channel;
struct Route;
}  // namespace distributed

enum class ReduceOp : std::uint8_t { Sum, Mean, Min, Max };

struct CommunicatorOptions {
  std::optional<Device> device = {};     ///< of its tensors; by default `default_device()`
  std::int64_t bucket_bytes = 25 << 20;  ///< gradients are sent once this much of them is ready
  double timeout_seconds = 600;          ///< how long a call waits for the other ranks
};

/// All ranks of the job, each with one device. A process that no launcher started is the only rank. Cheap to copy.
///
/// Every rank must make the same calls in the same order, the constructor included. Where they differ, all of them
/// throw. A collective submits its work before it returns, so it does not matter which ranks read its result.
class Communicator {
 public:
  explicit Communicator(CommunicatorOptions options = {}, Caller = {});

  /// This process's number among the ranks on its machine, by which to choose its GPU.
  static int local_rank();
  int rank() const;
  int size() const;
  Device device() const;

  /// The ranks' tensors, combined element by element.
  Tensor all_reduce(Operand x, ReduceOp op = ReduceOp::Sum) const;
  /// The ranks' tensors, joined along the first axis in the order of the ranks. Scalars become a vector.
  Tensor all_gather(Operand x) const;
  /// This rank's part of `all_reduce`, which is split evenly along the first axis.
  Tensor reduce_scatter(Operand x, ReduceOp op = ReduceOp::Sum) const;
  /// The tensor of the rank `root`. Those of the others give only their type and shape.
  Tensor broadcast(Operand x, int root = 0) const;

  /// A new leaf whose gradient `backward` and `grad` average over the ranks. An optimizer's step keeps that mark.
  Tensor require_grad(Operand x) const;
  /// Such leaves, with the values that rank 0 has.
  [[nodiscard]] NamedTensors distribute(NamedTensors parameters, Caller = {}) const;

 private:
  distributed::Route route() const;

  distributed::Channel* channel_;
  std::int64_t bucket_bytes_;
  double timeout_seconds_;
};

}  // namespace ingot
