// Evaluates a factor in vectors, along whichever of its axes that is cheaper.
#pragma once
#include "codegen/schedule/cpu/product/work.hpp"
#include "codegen/schedule/unpack.hpp"

namespace ingot::codegen::cpu {

enum class Axis : std::uint8_t { Outer, Depth };

Runs runs_along(const Work& work, const Factor& factor, Axis axis);
inline bool is_short(const Work& work, const Runs& runs) { return runs.width < 2 * work.granule(); }
/// The axis along which a factor is cheaper to read.
Axis reading_axis(const Work& work, const Factor& factor);

/// A rectangle of one of a factor's matrices.
struct Patch {
  ir::Index batch;
  Range outer, depth;
};

/// Sees a factor as *lines* that run along one axis.
class Reader {
 public:
  /// `granule` divides the ends of the ranges that will be walked. Vectors take up to `registers`.
  Reader(KernelWriter& writer, const Work& work, const Factor& factor, Axis axis, std::int64_t granule, int registers);

  Axis axis() const { return axis_; }
  const Walk& walk() const { return walk_; }
  const Range& lines(const Patch& patch) const { return axis_ == Axis::Depth ? patch.outer : patch.depth; }
  const Range& along(const Patch& patch) const { return axis_ == Axis::Depth ? patch.depth : patch.outer; }

  /// A vector of the working type.
  kir::Value read(ir::Index batch, kir::Value line, const Stretch& stretch) const;
  /// Whether the factor is packed, and each vector has one scale.
  bool is_packed() const { return is_packed_; }
  Scaled read_packed(ir::Index batch, kir::Value line, const Stretch& stretch) const;
  /// Asks for what that would load. The line may be past the last.
  void prefetch(ir::Index batch, kir::Value line, const Stretch& stretch) const;

 private:
  ir::Index element(ir::Index batch, kir::Value line, const Stretch& stretch) const;

  KernelWriter& writer_;
  const Work& work_;
  const Factor& factor_;
  Axis axis_;
  bool is_packed_;
  Walk walk_;
};

}  // namespace ingot::codegen::cpu
