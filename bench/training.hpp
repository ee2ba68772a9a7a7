#pragma once
#include "workloads.hpp"

namespace bench {

/// Workloads that evaluate a forward result and every gradient. The last input is the result's own gradient.
std::vector<Workload> training_workloads(Scale scale);

}  // namespace bench
