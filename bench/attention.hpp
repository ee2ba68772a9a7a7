// Causal attention: by hand, with its variants, and through `attention()`.
#pragma once
#include "workloads.hpp"

namespace bench {

std::vector<Workload> attention_workloads(Scale scale);

}  // namespace bench
