// Stages in workgroup memory that some warpgroups fill and others drain, in turn.
#pragma once
#include "codegen/kir/builder.hpp"

namespace ingot::codegen::gpu::hopper {

/// Where a warpgroup is in a ring. Loops carry it as their first two values.
struct Turn {
  kir::Value stage, parity;

  static Turn in(const kir::Values& carried) { return {carried[0], carried[1]}; }
  kir::Values values() const { return {stage, parity}; }
};

/// Where a tile load starts: at an element of the matrix that begins `matrix` elements into the buffer of a map.
struct TileSource {
  int map;
  kir::Value matrix, row, column;
};

/// The place in a tile of an element of one of its lines, as kernel.hpp describes.
kir::Value swizzled(kir::Builder& b, kir::Value line, kir::Value along, int line_length);

class Ring {
 public:
  /// A stage is full after `fillers` arrivals, and free again after `drainers`. A barrier must follow.
  Ring(kir::Builder& builder, int stages, int fillers, int drainers);

  Turn first() const { return {b_.integer(DType::I32, 0), b_.integer(DType::I32, 0)}; }
  Turn next(const Turn& turn) const;

  void wait_until_free(const Turn& turn) const {
    signal(kir::Code::SignalWait, free_, {turn.stage, flipped(turn.parity)});
  }
  void mark_full(const Turn& turn) const { signal(kir::Code::SignalArrive, full_, {turn.stage}); }
  void mark_full_after_copies(const Turn& turn) const { signal(kir::Code::SignalCopies, full_, {turn.stage}); }
  void mark_full_after_bytes(const Turn& turn, kir::Value bytes) const {
    signal(kir::Code::SignalExpect, full_, {turn.stage, bytes});
  }
  /// Starts to bring some of those bytes to `index` of `array`.
  void load_tile(const Turn& turn, kir::Memory array, kir::Value index, const TileSource& source) const;
  void load_tile(const Turn& turn, kir::Memory array, kir::Value index, int map, const kir::Values& coordinates) const;

  void wait_until_full(const Turn& turn) const { signal(kir::Code::SignalWait, full_, turn.values()); }
  /// In this workgroup's ring or, with a rank, in that member's.
  void mark_free(kir::Value stage, kir::Value rank = {}) const {
    signal(kir::Code::SignalArrive, free_, rank ? kir::Values{stage, rank} : kir::Values{stage});
  }

 private:
  kir::Value flipped(kir::Value parity) const { return b_.apply(ir::Op::Xor, {parity, b_.like(parity, 1)}); }
  void signal(kir::Code code, kir::Memory signals, kir::Values operands, int immediate = 0) const;

  kir::Builder& b_;
  int stages_;
  kir::Memory full_, free_;
};

}  // namespace ingot::codegen::gpu::hopper
