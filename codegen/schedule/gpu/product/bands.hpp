// Tiles are taken down a band of rows before the next column, so that those in flight share their factors.
#pragma once
#include "codegen/schedule/writer.hpp"

namespace ingot::codegen::gpu {

struct TilePlace {
  kir::Value row, column;
};

/// Among `rows` rows of tiles, where a band has `band_rows` of those and `band_tiles` tiles.
inline TilePlace place_in_bands(KernelWriter& writer, kir::Value tile, kir::Value rows, std::int64_t band_rows,
                                kir::Value band_tiles) {
  kir::Builder& b = writer.builder();
  const kir::Value top = b.mul(b.quotient(tile, band_tiles), band_rows), in_band = b.remainder(tile, band_tiles);
  const kir::Value height = b.apply(ir::Op::Min, {b.sub(rows, top), writer.integer(band_rows)});
  return {b.add(top, b.remainder(in_band, height)), b.quotient(in_band, height)};
}

}  // namespace ingot::codegen::gpu
