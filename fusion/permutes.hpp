// Which Permutes decide how values lie in memory. fusion/layouts.hpp moves them.
#pragma once
#include <vector>

#include "ir/graph.hpp"

namespace ingot::fusion {

/// For each product whose result a later one reads with its axes permuted and merged, as attention's heads are: that
/// Permute. Its other readers had better read the result in that order too, so that it is stored only once.
std::vector<ir::NodeId> find_leading_permutes(const ir::Graph& graph);

/// The Permutes that are moved: those behind a product, those on either side of a reduction of windows, those in front
/// of one of planes, and passing turns.
std::vector<bool> find_sinking_permutes(const ir::Graph& graph);

}  // namespace ingot::fusion
