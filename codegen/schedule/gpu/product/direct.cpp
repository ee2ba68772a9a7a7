// Products too small or too shallow for tiles to pay: a thread for each result.
#include "codegen/schedule/gpu/product/arithmetic.hpp"
#include "codegen/schedule/gpu/product/schedules.hpp"
#include "codegen/schedule/gpu/traffic.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Value;

constexpr int threads = 128;
constexpr std::int64_t max_depth = 32;
// A matrix with no more results than this would leave most of any tile empty.
constexpr std::int64_t max_results = 256;
constexpr std::int64_t max_depth_for_any_size = 2;
// A few rows that are each a blend of as few long lines read those again from a cache.
constexpr std::int64_t max_mixed_lines = 8;
// Rows this short, of both the left factor and the result, would leave most of a tile empty too.
constexpr std::int64_t narrow_bytes = 32;
constexpr std::int64_t max_gathered_columns = 8;  // of a right factor that runs along the depth
constexpr int max_lanes = 4;
constexpr std::int64_t min_busy_results = 4096;  // for each processor, even with vectors
// With one vector for each thread, workgroups would end sooner than a GPU can start them.
constexpr std::int64_t max_turns = 4;
// Each step waits for its loads.
constexpr int max_depth_at_once = 8;

kir::Values sums_at(KernelWriter& writer, const Product& product, ir::Index at) {
  kir::Builder& b = writer.builder();
  ir::Indices& indices = writer.indices();
  const ir::Index line = indices.divide(at, product.columns), batch = indices.divide(line, product.rows);
  const ir::Index row = indices.modulo(line, product.rows), column = indices.modulo(at, product.columns);
  const DType dtype = working_type(product);
  const kir::Values zeros(product.rights.size(), b.splat(b.constant(dtype, 0), writer.lanes(at)));
  const int at_once = lanes_dividing(writer.problem(), product.depth, max_depth_at_once);
  const int left_lanes = product.left.is_turned ? 1 : std::min(at_once, max_lanes);
  const auto add_step = [&](Value step, kir::Values sums) {
    Evaluator evaluator(writer);
    const ir::Index run = writer.variable(step, product.depth / at_once);
    kir::Values elements;
    Value lefts;
    for (int k = 0; k < at_once; ++k) {
      const ir::Index depth = indices.multiply_add(run, at_once, indices.constant(k));
      const auto load = [&](const Factor& factor, ir::Index outer, ir::Index along) {
        return evaluator.evaluate(factor.node, {product.factor_index(indices, factor, batch, outer, along)});
      };
      if (k % left_lanes == 0) {
        const Value vector = b.add(b.mul(step, at_once / left_lanes), k / left_lanes);
        lefts = load(product.left, row, writer.aligned_run(vector, left_lanes, product.depth));
      }
      elements.push_back(b.extract(lefts, k % left_lanes));
      for (const Factor& right : product.rights) elements.push_back(load(right, column, depth));
    }
    for (auto element = elements.begin(); element != elements.end();) {
      const Value left = b.cast(*element++, dtype);
      for (Value& sum : sums) sum = multiply_add(b, left, b.cast(*element++, dtype), sum);
    }
    return sums;
  };
  return b.loop(writer.integer(0), writer.own_size(product.depth / at_once), writer.integer(1), zeros, add_step);
}

Schedule write_direct(const Problem& problem, const Product& product) {
  KernelWriter writer(problem, "direct", threads);
  kir::Builder& b = writer.builder();
  const bool is_busy = product.size() >= min_busy_results * problem.target.processors;
  const bool has_vectors = product.rows * product.columns > max_results || is_busy;
  const int lanes = has_vectors ? lanes_dividing(problem, product.columns, max_lanes) : 1;
  const std::int64_t vectors = product.size() / lanes;
  const bool is_vast = vectors >= max_turns * min_busy_results * problem.target.processors;
  const std::int64_t share = threads * (is_vast ? max_turns : 1);
  const Value first = b.add(b.mul(writer.workgroup_id(), share), writer.thread_id());
  const Value end = b.apply(ir::Op::Min, {b.add(first, share), writer.size(vectors, Role::Count)});
  b.repeat(first, end, threads, [&](Value vector) {
    const ir::Index at = writer.aligned_run(vector, lanes, product.size());
    Evaluator evaluator(writer);
    product.store(writer, evaluator, std::array{Position{at}}, std::array{sums_at(writer, product, at)});
  });
  Schedule schedule;
  schedule.description = product.description() + ": a thread for each result";
  schedule.launches.push_back(writer.finish(ir::ceil_div(vectors, share)));
  return schedule;
}

std::int64_t deepest_if_large(const Product& product) {
  const std::int64_t narrow = narrow_bytes / ir::size_of(product.factor_type);
  const bool has_vectors = product.rights[0].is_turned;
  if (product.columns <= (has_vectors ? narrow : std::min(narrow, max_gathered_columns)) && !product.left.is_turned)
    return narrow;
  return product.rows <= max_mixed_lines && has_vectors ? max_mixed_lines : max_depth_for_any_size;
}

}  // namespace

Candidates direct_products(const Problem& problem, const Product& product) {
  const bool is_small = product.rows * product.columns <= max_results;
  const bool stores_across = !is_small && product.is_stored_turned && product.columns > 1;
  if (stores_across || product.depth > (is_small ? max_depth : deepest_if_large(product))) return {};
  return {[&] { return write_direct(problem, product); }};
}

}  // namespace ingot::codegen::gpu
