// The shape of a Hopper product kernel, and a model of its time by which that is chosen.
#pragma once
#include <vector>

#include "codegen/schedule/product.hpp"

namespace ingot::codegen::gpu::hopper {

inline constexpr int warp_size = 32, piece_bytes = 16;
/// The rows of one warpgroup product, and the most columns.
inline constexpr int block_rows = 64, max_width = 256;
/// Spreads the rows of the result's tile over the banks.
inline constexpr int result_padding = 8;

struct Tiling {
  int consumers = 1, blocks = 1;  ///< warpgroups that multiply, and the blocks of rows that each has
  int columns = 0, siblings = 1;
  int cluster_size = 1;  ///< workgroups, one below the other, that share the loads of the right factors
  /// Threads that run the epilogue: a warpgroup, what a producer of one warp leaves of its own, or none. Then the
  /// consumers store partial sums if there are splits, and else run it themselves.
  int finishers = kir::warpgroup_size;
  std::int64_t splits = 1;  ///< of the depth
  int stages = 0;
  /// Each step's products start from zero, and ordinary additions collect them: see kir::fp8_sum_bits.
  bool collects = false;

  int rows() const { return consumers * blocks * block_rows; }
  int width() const { return columns * siblings; }
  int warpgroups() const { return consumers + (finishers == kir::warpgroup_size ? 2 : 1); }
  /// The columns of one warpgroup product. The widest does not fit the 128 registers that four warpgroups start with,
  /// nor beside sums that collect it.
  int patch_width() const { return width() == max_width && (warpgroups() == 4 || collects) ? max_width / 2 : width(); }
  /// The registers that a consumer's sums take.
  int sums() const { return (blocks * width() + (collects ? patch_width() : 0)) / 2; }
};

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

/// The best few, the best first. None if the product has no use for warpgroups.
std::vector<Tiling> choose_tilings(const Problem& problem, const Product& product);

}  // namespace ingot::codegen::gpu::hopper
