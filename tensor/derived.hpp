#pragma once
#include <functional>

#include "ingot/tensor.hpp"
#include "ir/hash.hpp"

namespace ingot {

/// What `make` gives. It is computed once for each key and lives as long as `source`, where that is stored.
Tensor kept_with(const Tensor& source, ir::Hash key, const std::function<Tensor()>& make);

}  // namespace ingot
