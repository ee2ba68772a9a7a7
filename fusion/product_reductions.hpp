// Reductions of a product's result, as in a search for the nearest vector, a bias's gradient or a batch norm's
// statistics. The product's kernel reduces each tile while it has it, and a small second one combines the tiles. So the
// result is not read again, and not stored either unless something else needs it.
#pragma once
#include <span>

#include "fusion/grouping.hpp"
#include "fusion/optimization.hpp"

namespace ingot::fusion {

/// Moves the first pass of such reductions into their products' groups, with the work that needs nothing more. `steps`
/// has each group's optimization. Tells whether it found any.
///
/// Either each result is of whole rows of the product, or it is of some columns in a run of rows that no tile crosses.
bool move_reductions_into_products(const ir::Graph& graph, const ir::Target& target,
                                   std::span<const Optimization> steps, Grouping& grouping);

}  // namespace ingot::fusion
