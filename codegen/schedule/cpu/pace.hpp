// Holds a loop to just below the rate at which memory serves it. A core of Zen 5 that asks for scattered lines more
// quickly than they can come gets little more than half as many, and that rate changes within seconds on a shared host.
#pragma once
#include "codegen/schedule/cpu/tasks.hpp"

namespace ingot::codegen::cpu {

/// Visits the steps of these rounds, numbered through. Each moves about `step_bytes`, and a round should take a few
/// microseconds.
void paced_loop(KernelWriter& writer, const Range& rounds, std::int64_t steps_in_a_round, std::int64_t step_bytes,
                const std::function<void(kir::Value)>& body);

}  // namespace ingot::codegen::cpu
