#include "codegen/schedule/gpu/attention/schedules.hpp"
#include "codegen/schedule/unfused.hpp"

namespace ingot::codegen {

Schedule schedule_attention_on_gpu(const Problem& problem, const Attention& attention) {
  const gpu::Candidates candidates = gpu::hopper_attention(problem, attention);
  if (candidates.empty()) return schedule_unfused(problem).value();
  Schedule schedule = candidates.at(static_cast<std::size_t>(problem.variant) % candidates.size())();
  schedule.variants = static_cast<int>(candidates.size());
  return schedule;
}

}  // namespace ingot::codegen
