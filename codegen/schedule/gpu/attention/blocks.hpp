// Products of two tiles in workgroup memory, which all of a workgroup's threads share: on the matrix unit, or in their
// own registers.
#pragma once
#include <algorithm>
#include <memory>

#include "codegen/kir/matrices.hpp"
#include "codegen/schedule/attention.hpp"

namespace ingot::codegen::gpu {

/// Every product is [rows, side] @ [side, side].
struct BlockShape {
  int rows, side, threads;
  DType factor_type = DType::F32, sum_type = DType::F32;  ///< they differ only on a matrix unit
  bool uses_fragments = false;
  int padding_bytes = 16;  ///< after each line, which spreads the lines over the banks

  DType fragment_type() const { return kir::fragment_type(factor_type, false); }
  int lanes(DType dtype) const { return padding_bytes / ir::size_of(dtype); }
  int pitch(int length, DType dtype) const { return length + lanes(dtype); }
  /// Elements, whichever way the tile is turned.
  int left_size() const { return std::max(rows * pitch(side, factor_type), side * pitch(rows, factor_type)); }
  int right_size() const { return side * pitch(side, factor_type); }
  int sums_size() const { return rows * pitch(side, sum_type); }
};

/// Those that a target has room for, the likeliest first. There is always one.
std::vector<BlockShape> block_shapes(const Problem& problem, const Attention& attention);

/// It lies as its factor does: the lines of a turned one run along the outer axis.
struct BlockTile {
  kir::Memory array;
  bool is_left, is_turned;
};

class Blocks {
 public:
  static std::unique_ptr<Blocks> make(KernelWriter& writer, const BlockShape& shape);
  virtual ~Blocks() = default;

  virtual kir::Value index(const BlockTile& tile, kir::Value outer, kir::Value depth) = 0;
  virtual kir::Values zeros() = 0;
  virtual kir::Values multiply(const BlockTile& left, const BlockTile& right, const kir::Values& sums) = 0;
  /// Row by row.
  virtual void store(kir::Memory array, const kir::Values& sums) = 0;
};

}  // namespace ingot::codegen::gpu
