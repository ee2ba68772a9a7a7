#include "codegen/schedule/cpu/attention/tiles.hpp"

#include <algorithm>

#include "codegen/schedule/cpu/product/microkernel.hpp"

namespace ingot::codegen::cpu {
namespace {

// Whole strips and registers of every size. Longer blocks would multiply more of what a causal mask hides.
constexpr int usual_block_keys = 48;
constexpr int most_panels = 4, generic_panels = 2;
// Tiles under a mask differ in their work, so each thread needs several.
constexpr std::int64_t tiles_per_thread = 4;

int panel_registers(const AttentionWork& work) {
  if (!work.problem.is_exact()) return 2;
  const std::int64_t vectors = ir::ceil_div(work.attention.rows, work.values.lanes);
  const bool fills_wide_panels = vectors % widest_registers == 0 || vectors > std::int64_t{2} * widest_registers;
  return work.problem.target.vector_registers > 16 && fills_wide_panels ? widest_registers : vectors > 1 ? 2 : 1;
}

std::int64_t elements_of(const AttentionWork& work, const AttentionTiles& tiles) {
  const std::int64_t lanes = work.values.lanes, scores = std::ssize(work.scores);
  const std::int64_t for_each_factor = tiles.rows() * tiles.room + ir::round_up(tiles.block_keys, lanes) * tiles.pitch;
  const std::int64_t states = std::int64_t{2} * tiles.rows();
  return (scores + 1) * for_each_factor + scores * tiles.block_keys * tiles.panel_rows + states +
         lanes * tiles.staging_pitch;
}

}  // namespace

AttentionTiles::AttentionTiles(const AttentionWork& work)
    : panel_rows(panel_registers(work) * work.values.lanes),
      panels(work.problem.is_exact() ? most_panels : generic_panels),
      strip(most_strip_lines(work.problem.target, panel_registers(work))),
      block_keys(usual_block_keys) {
  const Attention& attention = work.attention;
  std::int64_t widest = attention.width;
  for (const Product& score : attention.scores) widest = std::max(widest, score.depth);
  room = ir::round_up(work.room_for(widest) + strip, work.values.lanes);
  pitch = room + work.values.granule();
  staging_pitch = std::max<std::int64_t>({room, block_keys, rows()}) + work.values.granule();

  const auto leaves_threads_idle = [&] {
    const std::int64_t wanted = std::min(work.tasks(), tiles_per_thread * work.problem.target.processors);
    return attention.batches * ir::ceil_div(attention.rows, rows()) < wanted;
  };
  while (work.problem.is_exact() && panels > 1 && leaves_threads_idle()) panels /= 2;

  const auto overflows = [&] {
    return elements_of(work, *this) > work.values.elements(task_memory_bytes(work.problem));
  };
  while (overflows() && panels > 1) panels /= 2;
  while (overflows() && block_keys > 1) block_keys /= 2;
  strip = std::min(strip, block_keys);
  spare_bytes = task_memory_bytes(work.problem) - elements_of(work, *this) * ir::size_of(work.values.dtype);
}

}  // namespace ingot::codegen::cpu
