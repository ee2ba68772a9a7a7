#pragma once
#include <string>
#include <vector>

#include "ingot/tensor.hpp"

namespace ingot {

/// The kernels that evaluating these would run, and why each one ends where it does. Runs nothing.
std::string explain(const std::vector<Tensor>& tensors);

}  // namespace ingot
