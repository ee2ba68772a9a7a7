#include "codegen/schedule/schedule.hpp"

#include "codegen/schedule/attention.hpp"
#include "codegen/schedule/gpu/look_ahead.hpp"

namespace ingot::codegen {
namespace {

Schedule schedule_by_kind(const Problem& problem) {
  if (const std::vector<fusion::Attention> found = fusion::attentions_in(problem.optimization); !found.empty()) {
    const Attention attention(problem, found, 0);
    if (found.size() > 1) return schedule_attention_pair(problem, attention, Attention(problem, found, 1));
    return problem.target.kind == ir::Target::Kind::Cpu ? schedule_attention_on_cpu(problem, attention)
                                                        : schedule_attention_on_gpu(problem, attention);
  }
  return problem.target.kind == ir::Target::Kind::Cpu ? schedule_cpu(problem) : schedule_gpu(problem);
}

}  // namespace

Schedule Schedule::of(std::string description, Launch launch) {
  Schedule schedule{std::move(description), {}, {}};
  schedule.launches.push_back(std::move(launch));
  return schedule;
}

Schedule schedule(const Problem& problem) {
  Schedule result = schedule_by_kind(problem);
  // Later launches of a schedule read what the first has just left in the cache.
  if (result.launches.size() == 1) gpu::look_ahead(problem, result.launches.front());
  return result;
}

}  // namespace ingot::codegen
