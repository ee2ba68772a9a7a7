// Factors as tile loads see them.
#pragma once
#include <optional>

#include "codegen/schedule/product.hpp"

namespace ingot::codegen::gpu::hopper {

inline constexpr int warp_size = 32, piece_bytes = 16;
/// The rows of one warpgroup product, and the most columns.
inline constexpr int block_rows = 64, max_width = 256;

/// The elements in a line of a tile, which is also the depth of one step.
inline int line_length(const Product& product) { return kir::tile_line_bytes / ir::size_of(product.factor_type); }

/// Whether a factor is taken along the depth, though it runs along its outer axis in memory.
bool is_stored_across(const Product& product, const Factor& factor);

/// A factor as the matrices of a tile map.
struct Mapped {
  std::int64_t columns = 0, rows = 0, pitch = 0;
  ir::NodeId input = ir::no_node;  ///< with none, the factor is repacked first
  int scratch = 0;                 ///< to there
  bool operator==(const Mapped&) const = default;

  /// Adds a map of them in this buffer, and gives its number.
  int add_map(KernelWriter& writer, kir::Memory buffer, int lines, bool multicasts = false) const {
    return writer.tile_map({.buffer = buffer.index, .lines = lines, .multicasts = multicasts},
                           {columns, rows, pitch, writer.builder().kernel().parameters[buffer.index].size});
  }
};
std::optional<Mapped> as_mapped_in_place(const Strided& strided, DType dtype, bool is_turned, std::int64_t outer,
                                         std::int64_t depth);
std::optional<Mapped> as_mapped_in_place(const Product& product, const Factor& factor);
/// The same, or else repacked where that pays.
std::optional<Mapped> as_mapped(const Product& product, const Factor& factor);

}  // namespace ingot::codegen::gpu::hopper
