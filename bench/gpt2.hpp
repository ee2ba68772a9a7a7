// The model of examples/gpt2 at its smallest size, on random weights: a step of training, and one of decoding.
#pragma once
#include "workloads.hpp"

namespace bench {

std::vector<Workload> gpt2_workloads(Scale scale);

}  // namespace bench
