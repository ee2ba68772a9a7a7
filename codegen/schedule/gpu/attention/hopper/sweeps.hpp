// The tiles of rows, in the order in which the resident workgroups take them.
#pragma once
#include "codegen/schedule/gpu/attention/hopper/blocking.hpp"

namespace ingot::codegen::gpu::hopper {

/// A tile of rows, and the blocks of keys that they can see.
struct Sweep {
  kir::Value batch, row, first_block, end_block;
  kir::Value split = {};  ///< if those are only a part of them
};

/// Where there are enough and a mask may hide blocks, a share of the work is two tiles from opposite ends, so that a
/// causal mask leaves all shares alike. Single tiles leave fewer processors idle at the end.
class Sweeps {
 public:
  Sweeps(KernelWriter& writer, const Attention& attention, const Blocking& blocking);

  kir::Value splits() const { return splits_; }
  std::int64_t workgroups() const { return workgroups_; }
  /// A loop over this workgroup's sweeps, for whole warps.
  void for_each(const kir::Values& initial, const std::function<kir::Values(const Sweep&, const kir::Values&)>& body);

 private:
  Sweep sweep(kir::Value batch, kir::Value tile, kir::Value split);

  KernelWriter& writer_;
  const Attention& attention_;
  const Blocking& blocking_;
  std::int64_t tiles_, shares_;  // of a batch
  std::int64_t workgroups_;
  kir::Value splits_;
};

}  // namespace ingot::codegen::gpu::hopper
