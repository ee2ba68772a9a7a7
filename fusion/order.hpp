// Orders a plan's steps so that large values die early.
#pragma once
#include <span>
#include <vector>

#include "fusion/optimization.hpp"

namespace ingot::fusion {

/// The places of the steps, in an order in which they can run. It is the given one, except that a step that frees much
/// more than it writes runs as soon as it can. A weight's gradient is such a step: with an optimizer fused into it, the
/// program's own order would put it off, and keep its layer's activations, until the whole backward pass is over.
std::vector<std::size_t> order_to_free_memory(const ir::Graph& graph, std::span<const Optimization> steps);

}  // namespace ingot::fusion
