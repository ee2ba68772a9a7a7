// A norm of one short row takes a GPU little more than its launch. Where only products by that row read it, as in
// decoding, each of their workgroups can work it out while it waits for its weights.
#pragma once
#include <span>

#include "fusion/groups.hpp"
#include "fusion/optimization.hpp"

namespace ingot::fusion {

/// Drops the groups of such norms, and gives their domains to the products'. `steps` has each group's optimization.
/// Tells whether it found any.
bool move_norms_into_products(const ir::Graph& graph, const ir::Target& target, std::span<const Optimization> steps,
                              std::vector<Group>& groups);

}  // namespace ingot::fusion
