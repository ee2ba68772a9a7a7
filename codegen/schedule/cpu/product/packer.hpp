// Copies patches of a factor into workgroup memory, in the working type and in the order that a microkernel wants.
#pragma once
#include "codegen/schedule/cpu/product/reader.hpp"

namespace ingot::codegen::cpu {

/// Where a patch goes.
struct Packed {
  kir::Memory array;
  Axis axis;           ///< along which a register's elements are neighbours
  std::int64_t pitch;  ///< from one place on the other axis to the next
  /// Of an element, from its offsets in the patch.
  std::function<kir::Value(kir::Value outer, kir::Value depth)> place;
};

class Packer {
 public:
  /// Lines that must change their direction or their runs pass through staging, each `staging_pitch` long. That is a
  /// granule more than any of them, padding included.
  Packer(ProductWriter& kernel, const Work& work, std::int64_t staging_pitch)
      : kernel_(kernel), work_(work), staging_pitch_(staging_pitch) {}

  /// Fills `outer_count` places on the outer axis, of which those past the patch get harmless numbers. Both axes may
  /// be written up to the next multiple of the lanes, and the depth up to a granule further.
  void pack(const Reader& reader, const Patch& patch, kir::Value outer_count, const Packed& to);

 private:
  void copy_line(const Reader& reader, const Patch& patch, kir::Value line, kir::Memory array, kir::Value start);
  void pack_squares(const Reader& reader, const Patch& patch, kir::Value outer_count, const Packed& to);
  void move_square(kir::Value offset, bool transposes, const Packed& to, kir::Value corner);
  kir::Memory staging();

  ProductWriter& kernel_;
  KernelWriter& writer_ = kernel_.writer;
  kir::Builder& b_ = writer_.builder();
  const Work& work_;
  std::int64_t staging_pitch_;
  std::optional<kir::Memory> staging_;  // as many lines as there are lanes
};

}  // namespace ingot::codegen::cpu
