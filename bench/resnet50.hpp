#pragma once
#include "workloads.hpp"

namespace bench {

/// Inference on random weights, from images that are stored channels-last, as the peer's are.
Workload resnet50_workload(Scale scale);

}  // namespace bench
