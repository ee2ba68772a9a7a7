// The tiles of a product, in the order in which the resident workgroups take them.
#pragma once
#include "codegen/schedule/gpu/product/epilogue.hpp"
#include "codegen/schedule/gpu/product/hopper/tiling.hpp"

namespace ingot::codegen::gpu::hopper {

/// A tile, or one split of its depth. In a cluster, it may lie below the last row.
struct Item {
  Corner corner;
  kir::Value split, first_step, end_step;
};

class Items {
 public:
  Items(KernelWriter& writer, const Product& product, const Tiling& tiling);

  std::int64_t workgroups() const { return clusters_ * tiling_.cluster_size; }
  /// A loop over this workgroup's items.
  void for_each(const kir::Values& initial, const std::function<kir::Values(const Item&, const kir::Values&)>& body);
  /// Whether a row of some tile is one of the result's.
  kir::Value has_row(kir::Value row);

 private:
  Corner corner(kir::Value matrix, kir::Value tile);
  Item item(kir::Value number);

  KernelWriter& writer_;
  kir::Builder& b_;
  const Product& product_;
  const Tiling& tiling_;
  std::int64_t height_, down_, across_, count_, clusters_;  // a cluster's tiles count as one
  kir::Value tiles_down_, tiles_across_;
};

}  // namespace ingot::codegen::gpu::hopper
