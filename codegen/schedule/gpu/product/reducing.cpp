#include "codegen/schedule/gpu/product/reducing.hpp"

#include "codegen/schedule/gpu/product/split.hpp"

namespace ingot::codegen::gpu {
namespace {

using ir::Index;
using kir::Value;
using kir::Values;

/// Each of the subgroups that share a line of a tile leaves a part.
int parts_in_a_tile(const Spread& spread) {
  return spread.goes_along_rows ? spread.vectors / spread.block_vectors : spread.rows / spread.block_rows;
}

/// Those of one row or one column of a matrix.
std::int64_t parts_in_a_line(const Product& product, const ResultTile& tile, const Spread& spread) {
  return parts_in_a_tile(spread) *
         (spread.goes_along_rows ? ir::ceil_div(product.columns, tile.columns) : ir::ceil_div(product.rows, tile.rows));
}

// Neighbouring lines lie side by side.
PartialResults partials_of(const Problem& problem, const Product& product, const ResultTile& tile,
                           const Spread& spread) {
  const fusion::Domain& domain = *problem.optimization.domain;
  const std::int64_t results = domain.rows(), parts = parts_in_a_line(product, tile, spread);
  const std::int64_t runs = domain.outer_axis() == 0 ? 1 : domain.extents()[0];
  return {product.reductions,
          spread.goes_along_rows ? fusion::Domain({parts, results, product.batches * product.rows / results}, 0b101)
                                 : domain.with_outer_extent(product.batches * parts / runs),
          first_reduction_scratch(product)};
}

}  // namespace

TileReducer::TileReducer(KernelWriter& writer, const Product& product, const ResultTile& tile, const Spread& spread)
    : writer_(writer),
      product_(product),
      tile_(tile),
      spread_(spread),
      partials_(partials_of(writer.problem(), product, tile, spread)),
      reducer_(writer, product.reductions.reductions, product.reductions.centred) {}

Values TileReducer::add(const Values& state, Evaluator& evaluator, std::span<const Position> positions,
                        std::span<const Values> sums) const {
  const Reducer plain(writer_, product_.reductions.reductions);
  const auto element = spread_.goes_along_rows ? &Reducer::folded_element : &Reducer::element;
  Values block;
  for (auto sum = sums.begin(); const Position& at : positions) {
    product_.bind(writer_, evaluator, *sum++);
    const Index column = writer_.problem().optimization.domain->column_of(writer_.indices(), at.index);
    const Values next = (plain.*element)(evaluator, at, column, spread_.lanes);
    block = block.empty() ? next : plain.extend(block, next);
  }
  return reducer_.combine(state, reducer_.centre(block, evaluator, positions, spread_.lanes));
}

void TileReducer::leave(const Values& state, const Corner& corner, Value y, Value x, Value is_inside) const {
  kir::Builder& b = writer_.builder();
  ir::Indices& indices = writer_.indices();
  const bool along_rows = spread_.goes_along_rows;
  const int sharers = along_rows ? spread_.block_vectors : spread_.block_rows;
  const Value place = along_rows ? b.quotient(x, spread_.lanes) : y;
  const Value tile = along_rows ? b.quotient(corner.column, tile_.columns) : b.quotient(corner.row, tile_.rows);
  const std::int64_t parts = parts_in_a_line(product_, tile_, spread_);
  const Index part = writer_.variable(b.add(b.mul(tile, parts_in_a_tile(spread_)), b.quotient(place, sharers)), parts);
  const Index batch = writer_.variable(corner.batch, product_.batches);
  const Index at = along_rows
                       ? indices.multiply_add(indices.multiply_add(part, product_.batches, batch), product_.rows,
                                              writer_.variable(b.add(corner.row, y), product_.rows))
                       : indices.multiply_add(indices.multiply_add(batch, parts, part), product_.columns,
                                              writer_.aligned_run(b.quotient(b.add(corner.column, x), spread_.lanes),
                                                                  spread_.lanes, product_.columns));
  const Value is_first = b.both(is_inside, b.equal(b.remainder(place, sharers), 0));
  partials_.store(writer_, {at, {is_first}},
                  reducer_.across_threads(state, sharers, along_rows ? 1 : spread_.block_vectors));
}

void combine_tiles(const Problem& problem, const Product& product, const ResultTile& tile, int threads,
                   Schedule& schedule) {
  const Spread shared = spread(problem, product, tile, threads);
  schedule.description += shared.goes_along_rows ? ", reducing rows" : ", reducing columns";
  combine_partial_results(problem, partials_of(problem, product, tile, shared),
                          order_passes(problem.optimization, true).row_outputs, schedule);
}

}  // namespace ingot::codegen::gpu
