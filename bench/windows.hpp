#pragma once
#include "workloads.hpp"

namespace bench {

/// Work whose neighbouring results read the same elements: windows of an image, and all pairs of two sets of points.
std::vector<Workload> window_workloads(Scale scale);

}  // namespace bench
