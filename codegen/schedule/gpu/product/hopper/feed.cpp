#include "codegen/schedule/gpu/product/hopper/feed.hpp"

#include <algorithm>

#include "ir/fail.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

using kir::Value;
using Way = Supply::Way;

std::deque<Supply> supplies_for(KernelWriter& writer, std::span<const FactorTile> tiles) {
  std::deque<Supply> supplies;
  for (const FactorTile& tile : tiles) supplies.emplace_back(writer, tile);
  return supplies;
}

}  // namespace

Feed::Feed(KernelWriter& writer, std::span<const FactorTile> tiles, const FeedShape& shape)
    : writer_(writer),
      b_(writer.builder()),
      supplies_(supplies_for(writer, tiles)),
      line_(line_length(*tiles.front().product)),
      is_freed_by_threads_(shape.is_freed_by_threads),
      ring_(b_, shape.stages, count_fillers() + shape.helpers,
            shape.consumers * shape.cluster_size * kir::warpgroup_size / (is_freed_by_threads_ ? 1 : warp_size)) {
  ensure(!is_freed_by_threads_ || shape.cluster_size == 1, "threads free only their own workgroup's stages");
  for (const FactorTile& tile : tiles) first_lines_.push_back(first_lines_.back() + tile.lines());
  array_ = b_.add_workgroup_array(tiles.front().product->factor_type,
                                  std::int64_t{shape.stages} * first_lines_.back() * line_);
  b_.kernel().workgroup_arrays.back().holds_tiles = true;
}

bool Feed::has(Way way) const { return std::ranges::count(supplies_, way, &Supply::way) > 0; }

int Feed::count_fillers() const {
  return int{has(Way::TileLoads)} + kir::warpgroup_size * (int{has(Way::Copies)} + int{has(Way::Registers)});
}

Value Feed::line(const Turn& turn, std::size_t tile, Value line) {
  const Value stage = b_.mul(b_.cast(turn.stage, writer_.index_type()), first_lines_.back());
  return b_.mul(b_.add(b_.add(stage, line), first_lines_[tile]), line_);
}

void Feed::fill(const Turn& turn, std::span<const TileStart> starts, Value is_leader) {
  // Other threads must not wait: with no part in the filling, they could fall two phases behind.
  b_.when(gathers() ? Value{} : is_leader, [&] {
    ring_.wait_until_free(turn);
    b_.when(gathers() ? is_leader : Value{}, [&] { fill_by(Way::TileLoads, turn, starts); });
    fill_by(Way::Copies, turn, starts);
    fill_by(Way::Registers, turn, starts);
  });
}

Value Feed::loaded_bytes(std::span<const TileStart> starts) {
  Value bytes = b_.integer(DType::I32, 0);
  for (std::size_t i = 0; i < supplies_.size(); ++i) {
    if (supplies_[i].way() == Way::TileLoads) bytes = b_.add(bytes, supplies_[i].bytes(starts[i]));
  }
  return bytes;
}

void Feed::fill_by(Way way, const Turn& turn, std::span<const TileStart> starts) {
  if (!has(way)) return;
  if (way == Way::TileLoads) ring_.mark_full_after_bytes(turn, loaded_bytes(starts));
  for (std::size_t i = 0; i < supplies_.size(); ++i) {
    if (supplies_[i].way() == way) supplies_[i].fill(array_, line(turn, i, writer_.integer(0)), starts[i], ring_, turn);
  }
  if (way == Way::Copies) ring_.mark_full_after_copies(turn);
  if (way != Way::Registers) return;
  b_.append({.code = kir::Code::TileFence});
  ring_.mark_full(turn);
}

void Feed::acquire(const Turn& turn) {
  ring_.wait_until_full(turn);
  if (has(Way::Copies)) b_.append({.code = kir::Code::TileFence});
}

// Each warp tells each member that loads into the stage. What its threads loaded from there has arrived, since it went
// into a product that they have waited for together.
void Feed::release(Value stage) {
  if (is_freed_by_threads_) return ring_.mark_free(stage);
  const int members = b_.kernel().cluster_size;
  const Value lane = b_.remainder(b_.thread_id(), warp_size);
  b_.when(b_.less(lane, members), [&] { ring_.mark_free(stage, members > 1 ? lane : Value{}); });
}

}  // namespace ingot::codegen::gpu::hopper
