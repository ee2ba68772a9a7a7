// Column sums on the side: a kernel that holds rows also reduces down the columns, as a norm's gradient needs for its
// weights. Such a reduction is an output of the row kernel as it is, and nothing there reads it.
#pragma once
#include <vector>

#include "fusion/optimization.hpp"
#include "ir/target.hpp"

namespace ingot::fusion {

/// For each column reduction that could run on the side: a row reduction over the same elements. Otherwise no node.
std::vector<ir::NodeId> find_row_partners(const ir::Graph& graph, const ir::Target& target);

/// The outputs that are reduced on the side.
std::vector<ir::NodeId> side_reductions(const Optimization& optimization);

}  // namespace ingot::fusion
