// The tiles of rows, in the order in which the resident workgroups take them.
#pragma once
#include "codegen/schedule/gpu/attention/hopper/blocking.hpp"

namespace ingot::codegen::gpu::hopper {

/// A tile of rows, and the blocks of keys that they can see.
struct Sweep {
  kir::Value batch, row, first_block, end_block;
  kir::Value split = {};  ///< if those are only a part of them
};

class Sweeps {
 public:
  using Body = std::function<kir::Values(const Sweep&, const kir::Values& carried)>;

  Sweeps(KernelWriter& writer, const Attention& attention, const Blocking& blocking);

  kir::Value splits() const { return splits_; }
  std::int64_t workgroups() const { return workgroups_; }
  /// A loop over this workgroup's sweeps, for whole warps.
  void for_each(const kir::Values& initial, const Body& body);

 private:
  std::int64_t count_paired_strips() const;
  /// `ends_short` tells that a mask hides the first keys from the last rows.
  void for_each_masked(kir::Value tiles, kir::Value ends_short, const kir::Values& initial, const Body& body);
  Sweep sweep(kir::Value strip, kir::Value tile);

  KernelWriter& writer_;
  const Attention& attention_;
  const Blocking& blocking_;
  std::int64_t tiles_;   // of a strip
  std::int64_t strips_;  // one for each batch and split
  std::int64_t workgroups_;
  kir::Value splits_;
};

}  // namespace ingot::codegen::gpu::hopper
