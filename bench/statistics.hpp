#pragma once
#include "workloads.hpp"

namespace bench {

/// Summaries that do not fit one plain reduction: of lines too long to hold, along scans, and into bins.
std::vector<Workload> statistics_workloads(Scale scale);

}  // namespace bench
