#include "codegen/schedule/attention.hpp"
#include "codegen/schedule/unfused.hpp"

namespace ingot::codegen {

Schedule schedule_attention_on_cpu(const Problem& problem, const Attention& /*attention*/) {
  return schedule_unfused(problem).value();
}

}  // namespace ingot::codegen
