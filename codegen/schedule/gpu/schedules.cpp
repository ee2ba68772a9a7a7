#include "codegen/schedule/gpu/schedules.hpp"

#include "codegen/schedule/update.hpp"
#include "fusion/row_scans.hpp"

namespace ingot::codegen {

Schedule schedule_gpu(const Problem& problem) {
  if (problem.optimization.anchor != ir::no_node) {
    const ir::Op op = problem.graph()[problem.optimization.anchor].op;
    if (op == ir::Op::Matmul) return gpu::products(problem);
    if (ir::is_update(op)) return must_keep_order(problem) ? gpu::ordered_update(problem) : gpu::update(problem);
    return ir::is_scan(op) ? gpu::scan(problem) : gpu::sort(problem);
  }
  if (fusion::scans_in_rows(problem.optimization)) return gpu::row_scans(problem);
  const bool reduces = problem.optimization.domain.has_value();
  if (auto with_sums = gpu::rows_with_column_sums(problem)) return std::move(*with_sums);
  if (auto shared = gpu::patches(problem)) return std::move(*shared);
  if (auto special = reduces ? gpu::packed_rows(problem) : gpu::tiled_transpose(problem)) return std::move(*special);
  return reduces ? gpu::reduce(problem) : gpu::pointwise(problem);
}

}  // namespace ingot::codegen
