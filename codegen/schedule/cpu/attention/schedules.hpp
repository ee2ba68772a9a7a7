// The CPU's schedules for attention, and what they share.
#pragma once
#include "codegen/schedule/attention.hpp"
#include "codegen/schedule/cpu/product/work.hpp"

namespace ingot::codegen::cpu {

struct AttentionWork {
  AttentionWork(const Problem& given, const Attention& its_attention);

  const Problem& problem;
  const Attention& attention;
  std::vector<Work> scores;
  Work values;

  /// The room that a head's width takes in arrays: a few classes, in whole granules.
  std::int64_t room_for(std::int64_t width) const;
  /// How many tasks it is worth.
  std::int64_t tasks() const;

  /// The epilogue of one row, whose sums lie in an array from `start` on.
  void finish_row(KernelWriter& writer, ir::Index batch, kir::Value row, const RowState& state, kir::Memory sums,
                  kir::Value start) const;
};

/// Packs everything, and has a row in each lane.
Schedule schedule_tiled_attention(const AttentionWork& work);

/// Reads keys and values in place, and has a key in each lane. For up to `most_decoded_rows`.
Schedule schedule_decoding(const AttentionWork& work);
inline constexpr std::int64_t most_decoded_rows = 8;

}  // namespace ingot::codegen::cpu
