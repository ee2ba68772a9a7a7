// The GPU schedules of products. Each offers its ways to run a problem, the likeliest first, or none where it does not
// apply. They refer to the problem and the product.
#pragma once
#include <functional>
#include <vector>

#include "codegen/schedule/product.hpp"

namespace ingot::codegen::gpu {

using Candidates = std::vector<std::function<Schedule()>>;

/// Writes the candidate that the problem's variant names.
Schedule write_variant(const Problem& problem, const Candidates& candidates);

/// Warpgroups with roles: one loads tiles, others multiply them, and one runs the epilogue.
Candidates hopper_products(const Problem& problem, const Product& product);
/// Warpgroups that unpack a factor's codes in the registers that they multiply from.
Candidates hopper_packed_products(const Problem& problem, const Product& product);
/// Any other matrix unit's products of fragments.
Candidates fragment_tiles(const Problem& problem, const Product& product);
/// The same in the smallest tiles, if those are no more than the processors. Subgroups share out the depth.
Candidates deep_fragment_tiles(const Problem& problem, const Product& product);
/// Each thread multiplies in its own registers. This applies to every product.
Candidates register_tiles(const Problem& problem, const Product& product);
/// Up to 16 rows or columns: the big factor passes no workgroup memory.
Candidates skinny_products(const Problem& problem, const Product& product);
/// Tiny or shallow: a thread for each result.
Candidates direct_products(const Problem& problem, const Product& product);

}  // namespace ingot::codegen::gpu
