#include "codegen/schedule/gpu/product/schedules.hpp"
#include "codegen/schedule/gpu/schedules.hpp"
#include "ir/fail.hpp"

namespace ingot::codegen::gpu {

Schedule products(const Problem& problem) {
  const Product product(problem);
  const Candidates candidates;
  if (candidates.empty()) fail(Error::Kind::Unsupported, "no schedule takes {}", product.description());
  Schedule schedule = candidates[static_cast<std::size_t>(problem.variant) % candidates.size()]();
  schedule.variants = static_cast<int>(candidates.size());
  return schedule;
}

}  // namespace ingot::codegen::gpu
