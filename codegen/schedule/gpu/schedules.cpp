#include "codegen/schedule/gpu/schedules.hpp"

namespace ingot::codegen {

Schedule schedule_gpu(const Problem& problem) {
  if (problem.optimization.anchor != ir::no_node) {
    const ir::Op op = problem.graph()[problem.optimization.anchor].op;
    if (op == ir::Op::Matmul) return gpu::products(problem);
    // Integers add up to the same in any order.
    const bool depends_on_order =
        op == ir::Op::Scatter || ir::is_float(problem.graph()[problem.optimization.anchor].dtype);
    if (ir::is_update(op))
      return problem.is_deterministic && depends_on_order ? gpu::ordered_update(problem) : gpu::update(problem);
    return ir::is_scan(op) ? gpu::scan(problem) : gpu::sort(problem);
  }
  const bool reduces = problem.optimization.domain.has_value();
  if (auto with_sums = gpu::rows_with_column_sums(problem)) return std::move(*with_sums);
  if (auto special = reduces ? gpu::packed_rows(problem) : gpu::tiled_transpose(problem)) return std::move(*special);
  return reduces ? gpu::reduce(problem) : gpu::pointwise(problem);
}

}  // namespace ingot::codegen
