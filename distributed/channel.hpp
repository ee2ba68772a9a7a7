// A device's way to the other ranks: transfers of tensors, as effectful calls in its stream.
#pragma once
#include "distributed/world.hpp"

namespace ingot::distributed {

/// There is one for each device, which is never destroyed. Transfers need a Meeting at which the ranks have agreed.
class Channel {
 public:
  /// Every rank calls it. `purpose` is what they must agree on.
  static Channel& open(Meeting& meeting, Device device, const std::string& purpose);

  Device device() const { return device_; }
  /// "NCCL" or "MPI".
  const char* carrier() const;

  /// Refuses a part of more elements than one transfer takes.
  void check_count(const Call& call, std::int64_t count) const;

  /// Submits a transfer of `x`, of which `how` gives the kind, the fold and the root. The result has no history.
  Tensor transfer(Meeting& meeting, const Transfer& how, const Tensor& x, const Shape& result_shape) const;
  /// Submits the start of a sum over the ranks, in place, so `x` must be a new value that nothing else holds or reads.
  /// Nothing may read the result before `finish`.
  Tensor start_sum(Meeting& meeting, Tensor x) const;
  void finish() const;

 private:
  Channel(Device device, runtime::Transport* transport);
  Tensor submit(Meeting& meeting, ir::Bits callee, const Transfer& how, Tensor x, const Shape& result_shape) const;

  Device device_;
  std::unique_ptr<runtime::Transport> transport_;
  ir::Bits run_, start_;  // callees
};

}  // namespace ingot::distributed
