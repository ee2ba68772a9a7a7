#include "codegen/schedule/gpu/product/hopper/producer.hpp"

#include <algorithm>

namespace ingot::codegen::gpu::hopper {

using kir::Value;
using kir::Values;
using Way = Supply::Way;

Producer::Producer(KernelWriter& writer, const Product& product, const Tiling& tiling, int drainers)
    : writer_(writer),
      b_(writer.builder()),
      tiling_(tiling),
      dtype_(product.factor_type),
      line_(line_length(product)),
      lefts_(add_tiles(tiling.rows())),
      rights_(add_tiles(tiling.width())),
      supplies_(make_supplies(product)),
      ring_(b_, tiling.stages, count_fillers(), drainers) {}

kir::Memory Producer::add_tiles(std::int64_t lines) {
  const kir::Memory array = b_.add_workgroup_array(dtype_, tiling_.stages * lines * line_);
  b_.kernel().workgroup_arrays.back().holds_tiles = true;
  return array;
}

std::deque<Supply> Producer::make_supplies(const Product& product) {
  std::deque<Supply> supplies;
  supplies.emplace_back(writer_, product, product.left, tiling_.rows(), 1);
  for (const Factor& right : product.rights)
    supplies.emplace_back(writer_, product, right, tiling_.columns, tiling_.cluster_size);
  return supplies;
}

bool Producer::has(Way way) const { return std::ranges::count(supplies_, way, &Supply::way) > 0; }

int Producer::count_fillers() const {
  return int{has(Way::TileLoads)} + kir::warpgroup_size * (int{has(Way::Copies)} + int{has(Way::Registers)});
}

Value Producer::line_in_stage(const Turn& turn, int lines, Value line) {
  return b_.mul(b_.add(b_.mul(b_.cast(turn.stage, writer_.index_type()), lines), line), line_);
}

void Producer::write(Items& items) {
  const Value is_leader = b_.equal(writer_.thread_id(), 0);
  b_.when(gathers() ? Value{} : is_leader, [&] {
    items.for_each(ring_.first().values(), [&](const Item& item, const Values& before) {
      return b_.loop(
          item.first_step, item.end_step, writer_.integer(1), before, [&](Value step, const Values& carried) {
            const Turn turn = Turn::in(carried);
            const Value depth = b_.mul(step, line_);
            ring_.wait_until_free(turn);
            b_.when(gathers() ? is_leader : Value{}, [&] { fill_stage(Way::TileLoads, item.corner, depth, turn); });
            fill_stage(Way::Copies, item.corner, depth, turn);
            fill_stage(Way::Registers, item.corner, depth, turn);
            return ring_.next(turn).values();
          });
    });
  });
}

void Producer::fill_stage(Way way, const Corner& corner, Value depth, const Turn& turn) {
  if (!has(way)) return;
  int bytes = 0;
  for (const Supply& supply : supplies_) bytes += supply.way() == way ? supply.bytes() : 0;
  if (way == Way::TileLoads) ring_.mark_full_after_bytes(turn, bytes);

  const Value thread = b_.remainder(writer_.thread_id(), kir::warpgroup_size);
  if (supplies_[0].way() == way) {
    supplies_[0].fill(lefts_, left_line(turn, writer_.integer(0)), {corner.batch, corner.row, depth}, ring_, turn,
                      thread);
  }
  for (int sibling = 0; sibling < tiling_.siblings; ++sibling) {
    Supply& supply = supplies_[sibling + 1];
    if (supply.way() != way) continue;
    supply.fill(rights_, right_line(turn, sibling * tiling_.columns), {corner.batch, corner.column, depth}, ring_, turn,
                thread);
  }

  if (way == Way::Copies) ring_.mark_full_after_copies(turn);
  if (way != Way::Registers) return;
  b_.append({.code = kir::Code::TileFence});
  ring_.mark_full(turn);
}

}  // namespace ingot::codegen::gpu::hopper
