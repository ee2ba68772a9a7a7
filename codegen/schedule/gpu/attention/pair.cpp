// Two attentions over the same scores, as the gradients of keys and of values are: one kernel where its registers
// allow.
#include <algorithm>

#include "codegen/schedule/gpu/attention/schedules.hpp"

namespace ingot::codegen {
namespace {

// Scratch is free again after each.
Schedule one_after_the_other(Problem problem, const Attention& first, const Attention& second) {
  problem.variant = 0;
  Schedule both = schedule_attention_on_gpu(problem, first), rest = schedule_attention_on_gpu(problem, second);
  both.description += "; " + rest.description;
  std::ranges::move(rest.launches, std::back_inserter(both.launches));
  both.scratch_bytes.resize(std::max(both.scratch_bytes.size(), rest.scratch_bytes.size()));
  for (std::size_t i = 0; i < rest.scratch_bytes.size(); ++i)
    both.scratch_bytes[i] = std::max(both.scratch_bytes[i], rest.scratch_bytes[i]);
  return both;
}

}  // namespace

Schedule schedule_attention_pair(const Problem& problem, const Attention& attention, const Attention& rider) {
  Attention joint = attention;
  joint.rider = &rider;
  gpu::Candidates candidates = gpu::hopper_attention(problem, joint);
  candidates.emplace_back([&] { return one_after_the_other(problem, attention, rider); });
  return gpu::write_variant(problem, candidates);
}

}  // namespace ingot::codegen
