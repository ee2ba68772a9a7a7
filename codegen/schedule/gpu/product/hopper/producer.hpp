// The role that brings the factors into a ring of stages.
#pragma once
#include <deque>

#include "codegen/schedule/gpu/product/hopper/items.hpp"
#include "codegen/schedule/gpu/product/hopper/supply.hpp"

namespace ingot::codegen::gpu::hopper {

class Producer {
 public:
  /// Makes the stages. `drainers` arrivals free one.
  Producer(KernelWriter& writer, const Product& product, const Tiling& tiling, int drainers);

  const Ring& ring() const { return ring_; }
  /// A stage has a tile in each. The right one has the siblings' columns one after the other.
  kir::Memory lefts() const { return lefts_; }
  kir::Memory rights() const { return rights_; }
  kir::Value left_line(const Turn& turn, kir::Value row) { return line_in_stage(turn, tiling_.rows(), row); }
  kir::Value right_line(const Turn& turn, int column) {
    return line_in_stage(turn, tiling_.width(), writer_.integer(column));
  }

  bool has(Supply::Way way) const;
  /// Whether it takes a whole warpgroup, and not just its first thread.
  bool gathers() const { return has(Supply::Way::Copies) || has(Supply::Way::Registers); }
  void write(Items& items);

 private:
  kir::Memory add_tiles(std::int64_t lines);
  std::deque<Supply> make_supplies(const Product& product);
  int count_fillers() const;
  kir::Value line_in_stage(const Turn& turn, int lines, kir::Value line);
  void fill_stage(Supply::Way way, const Corner& corner, kir::Value depth, const Turn& turn);

  KernelWriter& writer_;
  kir::Builder& b_;
  const Tiling& tiling_;
  DType dtype_;
  int line_;
  kir::Memory lefts_, rights_;
  std::deque<Supply> supplies_;  // the left factor's first
  Ring ring_;
};

}  // namespace ingot::codegen::gpu::hopper
