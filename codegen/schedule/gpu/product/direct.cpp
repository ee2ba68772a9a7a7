// Products too small or too shallow for tiles to pay: a thread for each result.
#include "codegen/schedule/gpu/product/arithmetic.hpp"
#include "codegen/schedule/gpu/product/schedules.hpp"
#include "codegen/schedule/gpu/product/staging.hpp"

namespace ingot::codegen::gpu {
namespace {

using kir::Value;

constexpr int threads = 128;
constexpr std::int64_t max_depth = 32;
// A matrix with no more results than this would leave most of any tile empty.
constexpr std::int64_t max_results = 256;
constexpr std::int64_t max_depth_for_any_size = 2;
constexpr int max_lanes = 4;

kir::Values sums_at(KernelWriter& writer, const Product& product, ir::Index at) {
  kir::Builder& b = writer.builder();
  ir::Indices& indices = writer.indices();
  const ir::Index line = indices.divide(at, product.columns), batch = indices.divide(line, product.rows);
  const ir::Index row = indices.modulo(line, product.rows), column = indices.modulo(at, product.columns);
  const DType dtype = working_type(product);
  const kir::Values zeros(product.rights.size(), b.splat(b.constant(dtype, 0), writer.lanes(at)));
  return b.loop(writer.integer(0), writer.own_size(product.depth), writer.integer(1), zeros,
                [&](Value step, kir::Values sums) {
                  Evaluator evaluator(writer);
                  const ir::Index depth = writer.variable(step, product.depth);
                  const auto element = [&](const Factor& factor, ir::Index outer) {
                    const ir::Index index = product.factor_index(indices, factor, batch, outer, depth);
                    return b.cast(evaluator.evaluate(factor.node, {index}), dtype);
                  };
                  const Value left = element(product.left, row);
                  for (std::size_t i = 0; i < sums.size(); ++i)
                    sums[i] = multiply_add(b, left, element(product.rights[i], column), sums[i]);
                  return sums;
                });
}

Schedule write_direct(const Problem& problem, const Product& product) {
  KernelWriter writer(problem, "direct", threads);
  kir::Builder& b = writer.builder();
  const int lanes =
      product.rows * product.columns > max_results ? lanes_dividing(problem, product.columns, max_lanes) : 1;
  const std::int64_t vectors = product.size() / lanes;
  const Value vector = b.add(b.mul(writer.workgroup_id(), threads), writer.thread_id());
  b.when(writer.is_within(vector, vectors, threads, Role::Count), [&] {
    const ir::Index at = writer.aligned_run(vector, lanes, product.size());
    Evaluator evaluator(writer);
    product.store(writer, evaluator, std::array{Position{at}}, std::array{sums_at(writer, product, at)});
  });
  Schedule schedule;
  schedule.description = product.description() + ": a thread for each result";
  schedule.launches.push_back(writer.finish(ir::ceil_div(vectors, threads)));
  return schedule;
}

}  // namespace

Candidates direct_products(const Problem& problem, const Product& product) {
  const bool is_small = product.rows * product.columns <= max_results;
  if (product.depth > (is_small ? max_depth : max_depth_for_any_size)) return {};
  return {[&] { return write_direct(problem, product); }};
}

}  // namespace ingot::codegen::gpu
