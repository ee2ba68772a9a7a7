// Lets attention that is written out be trained without storing its scores.
#pragma once
#include "fusion/rewritten.hpp"
#include "ir/target.hpp"

namespace ingot::fusion {

/// Brings the backward pass of each such attention into the form that fusion/attention.hpp finds, if the graph has both
/// passes and nothing else needs a score:
/// - A product by transposed weights gets them from transposed scores.
/// - The softmax's `sum(weights * (g @ transpose(v)))` becomes `sum(g * result)`.
/// That takes more products, so it pays only for half types on warpgroups.
Rewritten recompute_scores(const ir::Graph& graph, const ir::Target& target, const std::vector<bool>& alone);

}  // namespace ingot::fusion
