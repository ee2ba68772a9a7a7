#pragma once
#include "workloads.hpp"

namespace bench {

/// Matrix products, alone and with what fuses into them.
std::vector<Workload> product_workloads(Scale scale);

/// Lone products of many shapes, each named by its layout and sizes, which is all that the peer needs to know.
std::vector<Workload> sweep_workloads(ingot::DType dtype);

}  // namespace bench
