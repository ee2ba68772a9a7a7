#pragma once
#include "workloads.hpp"

namespace bench {

/// Products with quantized weights, one with plain weights to set them against, and products of two 8-bit factors.
std::vector<Workload> quantized_workloads(Scale scale);

}  // namespace bench
