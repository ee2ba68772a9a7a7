// Matrix products. Floats sum in double, so that the result hardly depends on the order.
#pragma once
#include "runtime/host/elements.hpp"

namespace ingot::runtime::host {

void run_matmul(const Source& left, const Source& right, const Result& result);

}  // namespace ingot::runtime::host
