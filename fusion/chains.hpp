// Two narrow products with elementwise work between them, as a small MLP and attention without a softmax are. The
// kernels of attention can run them without storing the wide value in the middle.
#pragma once
#include "fusion/attention.hpp"
#include "fusion/epilogues.hpp"
#include "ir/target.hpp"

namespace ingot::fusion {

/// Drops the chains that would gain nothing, and puts the others last, the largest first. They may overlap.
void choose_chains(const ir::Graph& graph, const ir::Target& target, Epilogues epilogues,
                   std::vector<Attention>& found);

}  // namespace ingot::fusion
