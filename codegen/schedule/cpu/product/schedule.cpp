#include "codegen/schedule/cpu/product/schedules.hpp"
#include "codegen/schedule/cpu/schedules.hpp"

namespace ingot::codegen::cpu {

Schedule schedule_product(const Problem& problem) {
  const Work work(problem, Product(problem));
  const Product& product = work.product;
  if (product.rows <= most_skinny_lines) return schedule_skinny(work, product.columns == 1 && product.rows > 1);
  // With more columns than this, the microkernel wastes less than summing across lanes would.
  if (product.columns <= work.lanes / 2) return schedule_skinny(work, true);
  return schedule_blocked(work);
}

}  // namespace ingot::codegen::cpu
