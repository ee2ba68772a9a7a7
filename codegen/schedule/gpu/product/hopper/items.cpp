#include "codegen/schedule/gpu/product/hopper/items.hpp"

#include "codegen/schedule/gpu/product/bands.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

using kir::Value;
using kir::Values;

constexpr std::int64_t band_rows = 2048;  // of the result

}  // namespace

Items::Items(KernelWriter& writer, const Product& product, const Tiling& tiling)
    : writer_(writer),
      b_(writer.builder()),
      product_(product),
      tiling_(tiling),
      height_(std::int64_t{tiling.rows()} * tiling.cluster_size),
      down_(ir::ceil_div(product.rows, height_)),
      across_(ir::ceil_div(product.columns, tiling.columns)),
      count_(product.batches * tiling.splits * down_ * across_),
      clusters_(std::min<std::int64_t>(count_, writer.problem().target.processors / tiling.cluster_size)),
      tiles_down_(writer.own_size(down_)),
      tiles_across_(writer.own_size(across_)) {}

void Items::for_each(const Values& initial, const std::function<Values(const Item&, const Values&)>& body) {
  const Value cluster = b_.quotient(writer_.workgroup_id(), tiling_.cluster_size);
  b_.loop(cluster, writer_.own_size(count_), writer_.own_size(clusters_), initial,
          [&](Value number, const Values& carried) { return body(item(number), carried); });
}

Corner Items::corner(Value matrix, Value tile) {
  const std::int64_t band = band_rows / height_;
  const auto [row, column] = place_in_bands(writer_, tile, tiles_down_, band, b_.mul(tiles_across_, band));
  const Value y = b_.add(b_.mul(row, tiling_.cluster_size), b_.remainder(writer_.workgroup_id(), tiling_.cluster_size));
  return {matrix, b_.mul(y, tiling_.rows()), b_.mul(column, tiling_.columns)};
}

Item Items::item(Value number) {
  const Value tiles = b_.mul(tiles_down_, tiles_across_);
  const Value matrix = b_.quotient(number, tiles), tile = b_.remainder(number, tiles);
  const std::int64_t steps = ir::ceil_div(product_.depth, line_length(product_));
  Item item{corner(matrix, tile), {}, writer_.integer(0), writer_.own_size(steps)};
  if (tiling_.splits > 1) {
    const Value splits = writer_.own_size(tiling_.splits),
                share = writer_.own_size(ir::ceil_div(steps, tiling_.splits));
    item.corner.batch = b_.quotient(matrix, splits);
    item.split = b_.remainder(matrix, splits);
    item.first_step = b_.mul(item.split, share);
    item.end_step = b_.apply(ir::Op::Min, {b_.add(item.first_step, share), item.end_step});
  }
  return item;
}

Value Items::has_row(Value row) { return writer_.is_within(row, product_.rows, height_, Role::Rows); }

}  // namespace ingot::codegen::gpu::hopper
