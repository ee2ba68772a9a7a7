#include "codegen/schedule/gpu/attention/schedules.hpp"

namespace ingot::codegen {

Schedule schedule_attention_on_gpu(const Problem& problem, const Attention& attention) {
  gpu::Candidates candidates = gpu::hopper_attention(problem, attention);
  if (candidates.empty()) candidates = gpu::decoding_attention(problem, attention);
  Schedule schedule = candidates.at(static_cast<std::size_t>(problem.variant) % candidates.size())();
  schedule.variants = static_cast<int>(candidates.size());
  return schedule;
}

}  // namespace ingot::codegen
