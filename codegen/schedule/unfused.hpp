// An optimization taken apart again, in the form of a schedule, so that the tuner can time it beside the others.
#pragma once
#include <optional>

#include "codegen/schedule/schedule.hpp"

namespace ingot::codegen {

/// Each product or reduction gets kernels of its own, and what it reads and gives lies in scratch. But a product that
/// is reduced keeps its elementwise work. None if nothing was fused with it, if it unpacks a quantized tensor, whose
/// floats are never stored, or if an output might overwrite an input that a later kernel reads.
std::optional<Schedule> schedule_unfused(const Problem& problem);

}  // namespace ingot::codegen
