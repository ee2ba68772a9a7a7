#include "codegen/schedule/schedule.hpp"

#include "codegen/schedule/attention.hpp"

namespace ingot::codegen {

Schedule schedule(const Problem& problem) {
  if (std::optional<fusion::Attention> found = fusion::attention_in(problem.optimization)) {
    const Attention attention(problem, std::move(*found));
    return problem.target.kind == ir::Target::Kind::Cpu ? schedule_attention_on_cpu(problem, attention)
                                                        : schedule_attention_on_gpu(problem, attention);
  }
  return problem.target.kind == ir::Target::Kind::Cpu ? schedule_cpu(problem) : schedule_gpu(problem);
}

}  // namespace ingot::codegen
