// Elementwise work that reads some inputs across their rows. They go through a tile, so both sides move whole vectors.
#pragma once
#include <optional>

#include "codegen/schedule/cpu/runs.hpp"
#include "codegen/schedule/writer.hpp"

namespace ingot::codegen::cpu {

/// The outputs' elements as an array [outer, height, middle, width], where some input is contiguous along the height.
struct Transposition {
  std::int64_t outer, height, middle, width;
};

std::optional<Transposition> find_transposition(const Problem& problem, std::span<const ir::NodeId> outputs);

/// The shapes of tile that are worth the tuner's time.
int count_variants(const Problem& problem, const Transposition& shape);

/// Computes outputs of one size, and returns how many tasks that takes. Its tiles fit in `memory_bytes`.
std::int64_t write_transposed(KernelWriter& writer, std::span<const ir::NodeId> outputs, const Transposition& shape,
                              std::int64_t memory_bytes);

}  // namespace ingot::codegen::cpu
