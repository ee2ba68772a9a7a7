// Cuts a product where its result is cut: slices that meet again, as a recurrent cell's gates do, become siblings.
#pragma once
#include "fusion/rewritten.hpp"

namespace ingot::fusion {

/// Finds each product whose result is read only through up to `max_siblings` equal slices of its columns, perhaps after
/// some elementwise work, and where elementwise work then combines all the slices. Gives each slice a product of its
/// own, so that one kernel can run them and that work. `alone` is by the nodes of the graph that `given` was made from.
Rewritten split_products(Rewritten given, const std::vector<bool>& alone);

}  // namespace ingot::fusion
