#include "codegen/schedule/gpu/product/epilogue.hpp"

#include <algorithm>
#include <optional>

#include "codegen/schedule/gpu/product/reducing.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Value;
using kir::Values;

constexpr int cache_line_bytes = 128;

// A long epilogue takes few vectors at once, and a finisher has no other threads to cover the wait for them. So it
// loads the next ones while it computes these, if its registers hold both.
std::vector<ir::NodeId> inputs_to_fetch_ahead(const Problem& problem, const Product& product, const Spread& spread) {
  constexpr int max_bytes_ahead = 128;
  if (!problem.target.has_warpgroups || spread.at_once == max_vectors_at_once) return {};
  std::vector<ir::NodeId> inputs = fusion::inputs_in_step(problem.graph(), product.roots());
  int bytes = 0;
  for (const ir::NodeId input : inputs) bytes += ir::size_of(problem.graph()[input].dtype);
  if (bytes * spread.lanes * spread.at_once > max_bytes_ahead) inputs.clear();
  return inputs;
}

/// How a thread goes down a tile, or across it.
struct Walk {
  Value first;
  int step, length;
  Value corner;
  std::int64_t extent;  ///< of the matrix
  Role role;
};

class TileFinisher {
 public:
  TileFinisher(KernelWriter& writer, const Product& product, const ResultTile& tile, const Corner& corner, int threads,
               const Split& split)
      : writer_(writer),
        b_(writer.builder()),
        evaluator_(writer),
        product_(product),
        tile_(tile),
        corner_(corner),
        split_(split),
        spread_(spread(writer.problem(), product, tile, threads)),
        batch_(writer.variable(corner.batch, product.batches)) {
    if (split.parts == 1) fetched_ = inputs_to_fetch_ahead(writer.problem(), product, spread_);
    if (product.is_reduced()) reducer_.emplace(writer, product, tile, spread_);
  }

  void finish(Value thread) {
    const auto [y, x] = place_of(thread);
    const Walk down{y, spread_.rows, tile_.rows, corner_.row, product_.rows, Role::Rows};
    const Walk across{
        x, spread_.vectors * spread_.lanes, tile_.columns, corner_.column, product_.columns, Role::Columns};
    const Walk &lines = spread_.goes_along_rows ? down : across, &along = spread_.goes_along_rows ? across : down;
    b_.repeat(writer_.integer(0), writer_.integer(lines.length), lines.step, [&](Value first) {
      const Value line = b_.add(first, lines.first);
      const Value is_inside =
          b_.both(writer_.is_within(b_.add(lines.corner, line), lines.extent, lines.length, lines.role),
                  lines.length % lines.step == 0 ? Value{} : b_.less(line, lines.length));
      if (!reducer_) return b_.when(is_inside, [&] { finish_line(line, along); });
      const auto reduce = [&] { return finish_line(line, along); };
      const Values state = is_inside ? b_.choose(is_inside, reduce, [&] { return reducer_->identity(); }) : reduce();
      const Cell start = cell(line, along.first);
      reducer_->leave(state, corner_, start.y, start.x, is_inside);
    });
  }

 private:
  struct Cell {
    Value y, x;
  };

  Cell cell(Value line, Value along) const { return spread_.goes_along_rows ? Cell{line, along} : Cell{along, line}; }

  // Neighbouring threads store neighbouring elements.
  Cell place_of(Value thread) {
    if (!reducer_ && product_.is_stored_turned)
      return {b_.remainder(thread, spread_.rows), b_.mul(b_.quotient(thread, spread_.rows), spread_.lanes)};
    if (!reducer_)
      return {b_.quotient(thread, spread_.vectors), b_.mul(b_.remainder(thread, spread_.vectors), spread_.lanes)};
    const int width = spread_.block_vectors, height = spread_.block_rows, across = spread_.vectors / width;
    const Value block = b_.quotient(thread, width * height), within = b_.remainder(thread, width * height);
    return {b_.add(b_.mul(b_.quotient(block, across), height), b_.quotient(within, width)),
            b_.mul(b_.add(b_.mul(b_.remainder(block, across), width), b_.remainder(within, width)), spread_.lanes)};
  }

  /// Gives the line's state, if it is reduced.
  Values finish_line(Value line, const Walk& along) {
    const auto row_at = [&](Value y) { return writer_.variable(b_.add(corner_.row, y), product_.rows); };
    const auto column_at = [&](Value x) {
      return writer_.aligned_run(b_.quotient(b_.add(corner_.column, x), spread_.lanes), spread_.lanes,
                                 product_.columns);
    };
    const ir::Index own = spread_.goes_along_rows ? row_at(line) : column_at(line);
    const auto index_at = [&](Value place) {
      return spread_.goes_along_rows ? product_.result_index(writer_.indices(), batch_, own, column_at(place))
                                     : product_.result_index(writer_.indices(), batch_, row_at(place), own);
    };
    product_.hoist(writer_, evaluator_, {index_at(writer_.integer(0))});

    Value end = writer_.integer(along.length);
    const bool is_ragged = !writer_.problem().divides(along.length, along.extent);
    if (is_ragged) end = b_.apply(ir::Op::Min, {end, b_.sub(writer_.size(along.extent, along.role), along.corner)});
    const int step = along.step * spread_.at_once;
    const auto fetch = [&](Value first, Values carried) {
      for (int i = 0; i < spread_.at_once && !fetched_.empty(); ++i) {
        const Value place = b_.add(first, i * along.step);
        const Position at{index_at(place), {b_.less(place, end)}};
        for (const ir::NodeId input : fetched_) carried.push_back(writer_.load(writer_.buffer(input), at));
      }
      return carried;
    };
    const Values empty = reducer_ ? reducer_->identity() : Values{};
    Values last = b_.loop(
        along.first, end, writer_.integer(step), fetch(along.first, empty), [&](Value first, const Values& carried) {
          Values next = fetch(b_.add(first, step), {carried.begin(), carried.begin() + std::ssize(empty)});
          std::vector<Position> positions;
          std::vector<Values> sums;
          auto value = carried.begin() + std::ssize(empty);
          for (int i = 0; i < spread_.at_once; ++i) {
            const Value place = b_.add(first, i * along.step);
            const bool may_be_outside = i > 0 && (is_ragged || along.length % step != 0);
            positions.push_back({index_at(place), {may_be_outside ? b_.less(place, end) : Value{}}});
            sums.push_back(read_sums(cell(line, place), positions.back().mask.any));
            for (const ir::NodeId input : fetched_) evaluator_.bind(input, positions.back(), *value++);
          }
          if (reducer_)
            std::ranges::copy(
                reducer_->add({next.begin(), next.begin() + std::ssize(empty)}, evaluator_, positions, sums),
                next.begin());
          deliver(writer_, evaluator_, product_, split_, positions, sums);
          return next;
        });
    last.resize(empty.size());
    return last;
  }

  Values read_sums(const Cell& cell, Value mask) {
    Values sums;
    for (int sibling = 0; sibling < product_.siblings(); ++sibling) {
      const Value index = b_.add(b_.add(b_.mul(cell.y, tile_.pitch), cell.x), sibling * tile_.columns);
      const auto load = [&](Value at) { return b_.load(tile_.array, at, spread_.lanes, spread_.lanes, mask); };
      Value& sum = sums.emplace_back(load(index));
      for (int part = 1; part < tile_.parts; ++part)
        sum = b_.add(sum, load(b_.add(index, part * tile_.rows * tile_.pitch)));
    }
    return sums;
  }

  KernelWriter& writer_;
  kir::Builder& b_;
  Evaluator evaluator_;
  const Product& product_;
  const ResultTile& tile_;
  const Corner& corner_;
  const Split& split_;
  Spread spread_;
  ir::Index batch_;
  std::vector<ir::NodeId> fetched_;
  std::optional<TileReducer> reducer_;
};

}  // namespace

void prefetch_for_tile(KernelWriter& writer, const Product& product, const ResultTile& tile, const Corner& corner,
                       Value thread, int threads) {
  kir::Builder& b = writer.builder();
  const ir::Graph& graph = writer.problem().graph();
  for (const ir::NodeId input : fusion::inputs_in_step(graph, product.roots())) {
    const int line = cache_line_bytes / ir::size_of(graph[input].dtype);
    const std::int64_t across = ir::ceil_div(tile.columns, line);
    b.repeat(thread, writer.integer(tile.rows * across), threads, [&](Value number) {
      const Value row = b.add(corner.row, b.quotient(number, across));
      const Value column = b.add(corner.column, b.mul(b.remainder(number, across), line));
      const ir::Index at =
          product.result_index(writer.indices(), writer.variable(corner.batch, product.batches),
                               writer.variable(row, product.rows), writer.variable(column, product.columns));
      b.when(b.less(row, writer.size(product.rows, Role::Rows)),
             [&] { b.prefetch(writer.buffer(input), writer.value(at)); });
    });
  }
}

void finish_tile(KernelWriter& writer, const Product& product, const ResultTile& tile, const Corner& corner,
                 Value thread, int threads, const Split& split) {
  TileFinisher(writer, product, tile, corner, threads, split).finish(thread);
}

}  // namespace ingot::codegen::gpu
