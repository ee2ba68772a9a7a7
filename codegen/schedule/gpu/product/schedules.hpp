// The GPU schedules of products. Each offers its ways to run a problem, the likeliest first, or none where it does not
// apply. They refer to the problem and the product.
#pragma once
#include <functional>
#include <vector>

#include "codegen/schedule/product.hpp"

namespace ingot::codegen::gpu {

using Candidates = std::vector<std::function<Schedule()>>;

/// Warpgroups with roles: one loads tiles, others multiply them, and one runs the epilogue.
Candidates hopper_products(const Problem& problem, const Product& product);

}  // namespace ingot::codegen::gpu
