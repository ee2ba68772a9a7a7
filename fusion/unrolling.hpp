// Turns a short reduction over pairs, such as the distances between points in space, into elementwise work.
#pragma once
#include "fusion/rewritten.hpp"

namespace ingot::fusion {

/// Spells out each reduction of a few elements whose result is far larger than what it is computed from, and which is
/// not `alone`. So that result need not be stored for a later reduction over it.
Rewritten unroll_reductions(Rewritten given, const std::vector<bool>& alone);

}  // namespace ingot::fusion
