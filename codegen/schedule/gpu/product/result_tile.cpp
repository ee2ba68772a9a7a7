#include "codegen/schedule/gpu/product/result_tile.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu {
namespace {

constexpr int max_lanes = 8;
// Bounds the loop's body, and so the time to compile it.
constexpr int max_unrolled_instructions = 2048;
// A block that is as wide as a cache line moves memory best, and a narrow one takes fewer shuffles for each row.
constexpr int wide_block_columns = 64, narrow_block_vectors = 4;

Spread over_columns(const Product& product, const ResultTile& tile, int lanes, int threads) {
  const int across = product.is_stored_turned ? threads / std::gcd(tile.rows, threads) : threads;
  const int vectors = std::gcd(tile.columns / lanes, across);
  return {lanes, vectors, threads / vectors};
}

Spread in_blocks(const Problem& problem, const Product& product, const ResultTile& tile, int lanes, int threads) {
  const int subgroup = problem.target.subgroup_size, subgroups = threads / subgroup;
  const bool along_rows = problem.optimization.domain->has_contiguous_rows();
  const bool moves_memory = measure_epilogue(problem, product).bytes > 0;
  const int wanted = moves_memory ? std::min(subgroup, wide_block_columns / lanes) : narrow_block_vectors;
  const int vectors = std::gcd(tile.columns / lanes, wanted), rows = subgroup / vectors;
  const int down = along_rows ? std::gcd(static_cast<int>(ir::ceil_div(tile.rows, rows)), subgroups)
                              : subgroups / std::gcd(tile.columns / lanes / vectors, subgroups);
  return {lanes, subgroups / down * vectors, down * rows, along_rows, 1, vectors, rows};
}

}  // namespace

EpilogueCost measure_epilogue(const Problem& problem, const Product& product) {
  const ir::Graph& graph = problem.graph();
  EpilogueCost cost{2, 0};
  for (const ir::Node& node : graph.nodes) {
    const bool is_for_each = ir::is_scalar(node.op) ? node.size() == product.size() : ir::is_reduction(node.op);
    if (is_for_each) cost.instructions += ir::info(node.op).cost;
  }
  for (const ir::NodeId output : product.outputs()) cost.bytes += ir::size_of(graph[output].dtype);
  for (const ir::NodeId input : fusion::inputs_in_step(graph, product.roots()))
    cost.bytes += ir::size_of(graph[input].dtype);
  return cost;
}

Spread spread(const Problem& problem, const Product& product, const ResultTile& tile, int threads) {
  int widest = 1;
  for (const ir::NodeId output : product.outputs())
    widest = std::max(widest, ir::size_of(problem.graph()[output].dtype));
  // A tile in parts is small, and soonest done if all threads share it.
  const int share = tile.parts > 1 ? std::max(1, tile.rows * tile.columns / threads) : max_lanes;
  const int most = std::min({max_lanes, share, problem.target.vector_bytes / widest});
  const int lanes = lanes_dividing(problem, product.columns, std::gcd(tile.columns, most));
  Spread result = product.is_reduced() ? in_blocks(problem, product, tile, lanes, threads)
                                       : over_columns(product, tile, lanes, threads);

  const int affordable = max_unrolled_instructions / (measure_epilogue(problem, product).instructions * lanes);
  const std::int64_t in_a_line = result.goes_along_rows ? ir::ceil_div(tile.columns, result.vectors * lanes)
                                                        : ir::ceil_div(tile.rows, result.rows);
  result.at_once = static_cast<int>(std::min<std::int64_t>(
      std::bit_floor(static_cast<unsigned>(std::clamp(affordable, 1, max_vectors_at_once))), in_a_line));
  return result;
}

}  // namespace ingot::codegen::gpu
