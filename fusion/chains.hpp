// Two narrow products with elementwise work between them, as a small MLP and attention without a softmax are. The
// kernels of attention can run them without storing the wide value in the middle.
#pragma once
#include "fusion/attention.hpp"
#include "ir/target.hpp"

namespace ingot::fusion {

/// Those that gain by it, the largest first. They may overlap. None has a node that is marked in `apart`.
std::vector<Attention> choose_chains(const ir::Graph& graph, const ir::Target& target, const std::vector<bool>& apart);

}  // namespace ingot::fusion
