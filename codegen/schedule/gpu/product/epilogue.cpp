#include "codegen/schedule/gpu/product/epilogue.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "codegen/schedule/gpu/product/staging.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Value;

constexpr int max_lanes = 8;
// Few threads may have a whole tile to do, so each needs this many loads in flight to keep memory busy.
constexpr int max_rows_at_once = 8;
// Bounds the loop's body, and so the time to compile it.
constexpr int max_unrolled_instructions = 2048;

constexpr int cache_line_bytes = 128;

// The inputs that the epilogue reads at the products' own element.
std::vector<ir::NodeId> streamed_inputs(const ir::Graph& graph, const Product& product) {
  std::vector<ir::NodeId> roots, inputs;
  for (const ir::NodeId output : graph.outputs) roots.push_back(fusion::behind_turns(graph, output));
  ir::Indices indices;
  const ir::Index at = indices.variable(product.size());
  for (const auto& [input, index] : fusion::accesses(graph, indices, roots, at)) {
    if (index == at) inputs.push_back(input);
  }
  return inputs;
}

/// The threads lie over the tile as `rows` of `vectors`.
struct Spread {
  int lanes, vectors, rows, rows_at_once;
};

Spread spread(const Problem& problem, const Product& product, const ResultTile& tile, int threads) {
  const ir::Graph& graph = problem.graph();
  const int instructions = measure_epilogue(problem, product).instructions;
  int widest = 1;
  for (const ir::NodeId output : graph.outputs) widest = std::max(widest, ir::size_of(graph[output].dtype));

  // A tile in parts is small, and soonest done if all threads share it.
  const int share = tile.parts > 1 ? std::max(1, tile.rows * tile.columns / threads) : max_lanes;
  const int most = std::min({max_lanes, share, problem.target.vector_bytes / widest});
  const int lanes = lanes_dividing(problem, product.columns, std::gcd(tile.columns, most));
  const int across = product.is_stored_turned ? threads / std::gcd(tile.rows, threads) : threads;
  const int vectors = std::gcd(tile.columns / lanes, across), rows = threads / vectors;
  const auto affordable =
      static_cast<unsigned>(std::clamp(max_unrolled_instructions / (instructions * lanes), 1, max_rows_at_once));
  return {lanes, vectors, rows,
          std::min(static_cast<int>(std::bit_floor(affordable)), static_cast<int>(ir::ceil_div(tile.rows, rows)))};
}

// A long epilogue takes few rows at once, and a finisher has no other threads to cover the wait for them. So it loads
// the next rows while it computes these, if its registers hold both.
std::vector<ir::NodeId> inputs_to_fetch_ahead(const Problem& problem, const Product& product, const Spread& spread) {
  constexpr int max_bytes_ahead = 128;
  if (!problem.target.has_warpgroups || spread.rows_at_once == max_rows_at_once) return {};
  std::vector<ir::NodeId> inputs = streamed_inputs(problem.graph(), product);
  int bytes = 0;
  for (const ir::NodeId input : inputs) bytes += ir::size_of(problem.graph()[input].dtype);
  if (bytes * spread.lanes * spread.rows_at_once > max_bytes_ahead) inputs.clear();
  return inputs;
}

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
  }

  void finish(Value thread) {
    // Neighbouring threads store neighbouring elements.
    const bool down = product_.is_stored_turned;
    const Value first =
        b_.mul(down ? b_.quotient(thread, spread_.rows) : b_.remainder(thread, spread_.vectors), spread_.lanes);
    const Value first_y = down ? b_.remainder(thread, spread_.rows) : b_.quotient(thread, spread_.vectors);
    const int width = spread_.vectors * spread_.lanes;
    b_.repeat(writer_.integer(0), writer_.integer(tile_.columns), width, [&](Value strip) {
      const Value x = b_.add(strip, first);
      const Value is_inside =
          writer_.is_within(b_.add(corner_.column, x), product_.columns, tile_.columns, Role::Columns);
      b_.when(is_inside, [&] { finish_column(x, first_y); });
    });
  }

 private:
  void finish_column(Value x, Value first_y) {
    const ir::Index column =
        writer_.aligned_run(b_.quotient(b_.add(corner_.column, x), spread_.lanes), spread_.lanes, product_.columns);
    const auto index_at = [&](Value row) {
      return product_.result_index(writer_.indices(), batch_, writer_.variable(row, product_.rows), column);
    };
    product_.hoist(writer_, evaluator_, {index_at(corner_.row)});

    Value height = writer_.integer(tile_.rows);
    const bool is_ragged = !writer_.problem().divides(tile_.rows, product_.rows);
    if (is_ragged)
      height = b_.apply(ir::Op::Min, {height, b_.sub(writer_.size(product_.rows, Role::Rows), corner_.row)});
    const int step = spread_.rows * spread_.rows_at_once;
    const auto fetch = [&](Value top) {
      kir::Values loaded;
      for (int i = 0; i < spread_.rows_at_once && !fetched_.empty(); ++i) {
        const Value y = b_.add(top, i * spread_.rows);
        const Position at{index_at(b_.add(corner_.row, y)), {b_.less(y, height)}};
        for (const ir::NodeId input : fetched_) loaded.push_back(writer_.load(writer_.buffer(input), at));
      }
      return loaded;
    };
    b_.loop(first_y, height, writer_.integer(step), fetch(first_y), [&](Value top, const kir::Values& loaded) {
      kir::Values next = fetch(b_.add(top, step));
      std::vector<Position> positions;
      std::vector<kir::Values> sums;
      auto value = loaded.begin();
      for (int i = 0; i < spread_.rows_at_once; ++i) {
        const Value y = b_.add(top, i * spread_.rows);
        const bool may_be_outside = i > 0 && (is_ragged || tile_.rows % step != 0);
        positions.push_back({index_at(b_.add(corner_.row, y)), {may_be_outside ? b_.less(y, height) : Value{}}});
        sums.push_back(read_sums(y, x, positions.back().mask.any));
        for (const ir::NodeId input : fetched_) evaluator_.bind(input, positions.back(), *value++);
      }
      deliver(writer_, evaluator_, product_, split_, positions, sums);
      return next;
    });
  }

  kir::Values read_sums(Value y, Value x, Value mask) {
    kir::Values sums;
    for (int sibling = 0; sibling < product_.siblings(); ++sibling) {
      const Value index = b_.add(b_.add(b_.mul(y, tile_.pitch), x), sibling * tile_.columns);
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
};

}  // namespace

EpilogueCost measure_epilogue(const Problem& problem, const Product& product) {
  const ir::Graph& graph = problem.graph();
  EpilogueCost cost{2, 0};
  for (const ir::Node& node : graph.nodes) {
    if (ir::is_scalar(node.op) && node.size() == product.size()) cost.instructions += ir::info(node.op).cost;
  }
  for (const ir::NodeId output : graph.outputs) cost.bytes += ir::size_of(graph[output].dtype);
  for (const ir::NodeId input : streamed_inputs(graph, product)) cost.bytes += ir::size_of(graph[input].dtype);
  return cost;
}

void prefetch_for_tile(KernelWriter& writer, const Product& product, const ResultTile& tile, const Corner& corner,
                       Value thread, int threads) {
  kir::Builder& b = writer.builder();
  const ir::Graph& graph = writer.problem().graph();
  for (const ir::NodeId input : streamed_inputs(graph, product)) {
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
