// Copies patches of a factor into workgroup memory, in the working type and in the order that a microkernel wants.
#pragma once
#include "codegen/schedule/cpu/product/reader.hpp"

namespace ingot::codegen::cpu {

/// Lines in workgroup memory, from number `first` on.
struct Lines {
  kir::Memory array;
  std::int64_t pitch;
  kir::Value first;

  kir::Value place(kir::Builder& b, kir::Value line, kir::Value offset) const;
};

/// Fills `count` lines with those of a patch, which are read along the depth. Lines past the patch repeat its last,
/// and each may be written up to a vector past its end.
void pack_lines(KernelWriter& writer, const Reader& reader, const Patch& patch, kir::Value count, const Lines& to);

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
  /// Unless they are read and packed along the depth, lines pass through staging, `staging_pitch` apart. That must be a
  /// granule more than the longest of them, padding included.
  Packer(KernelWriter& writer, const Work& work, std::int64_t staging_pitch)
      : writer_(writer), work_(work), staging_pitch_(staging_pitch) {}

  /// Fills `outer_count` places on the outer axis, of which those past the patch get harmless numbers. Both axes may
  /// be written up to the next multiple of the lanes, and the depth up to a granule further.
  void pack(const Reader& reader, const Patch& patch, kir::Value outer_count, const Packed& to);
  /// Copies one line of a patch, and zeros after it up to `padded` elements. It may write a granule further.
  void pack_line(const Reader& reader, const Patch& patch, kir::Value line, kir::Value padded, kir::Memory array,
                 kir::Value start);

 private:
  void pack_squares(const Reader& reader, const Patch& patch, kir::Value outer_count, const Packed& to);
  void move_square(kir::Value offset, bool transposes, const Packed& to, kir::Value corner);
  kir::Memory staging();

  KernelWriter& writer_;
  kir::Builder& b_ = writer_.builder();
  const Work& work_;
  std::int64_t staging_pitch_;
  std::optional<kir::Memory> staging_;  // as many lines as there are lanes
};

}  // namespace ingot::codegen::cpu
