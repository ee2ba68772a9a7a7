// A short kernel spends much of its time waiting for its first loads. Where it is placed while the kernels before it
// still run, that wait can be over by the time that it may start.
#pragma once
#include "codegen/schedule/schedule.hpp"

namespace ingot::codegen::gpu {

/// Has such a kernel begin by prefetching the loads whose places depend on no other load. That reads nothing, so it
/// need not wait for whatever writes those places.
void look_ahead(const Problem& problem, Launch& launch);

}  // namespace ingot::codegen::gpu
