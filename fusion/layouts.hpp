// Chooses layouts in memory. A stored value is row-major, so that is a matter of where a graph permutes.
#pragma once
#include <vector>

#include "fusion/rewritten.hpp"

namespace ingot::fusion {

/// Moves each Permute of a product's result past the work that follows, for as long as that work can be done in any
/// order of axes and is not `alone`. So it joins the product's kernel, and what it stores keeps the product's layout: a
/// chain of convolutions stays channels-last. Likewise a Permute whose windows are reduced, or several of whose axes
/// are, and one that is turned back later or has whole lines gathered.
Rewritten sink_permutes(const Rewritten& given, const std::vector<bool>& alone);

}  // namespace ingot::fusion
