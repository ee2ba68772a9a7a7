// Elementwise work that reads some inputs across their rows. They go through tiles, so both sides move whole vectors.
// Each schedule computes outputs of one size with tiles that fit in `memory_bytes`, and returns how many tasks it
// takes.
#pragma once
#include "codegen/schedule/cpu/transpose/crossing.hpp"

namespace ingot::codegen::cpu {

/// The first variants are shapes of tile.
constexpr int tile_variants = 3;
std::int64_t write_tiles(KernelWriter& writer, std::span<const ir::NodeId> outputs, const Transposition& shape,
                         std::int64_t memory_bytes);

/// The next one takes matrices that fill a tile, and outputs that are streamed.
bool suits_paced_tiles(const Problem& problem, const Transposition& shape);
std::int64_t write_paced_tiles(KernelWriter& writer, std::span<const ir::NodeId> outputs, const Transposition& shape,
                               std::int64_t memory_bytes);

}  // namespace ingot::codegen::cpu
