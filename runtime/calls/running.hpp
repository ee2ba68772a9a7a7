// How each kind of rule runs on a device.
#pragma once
#include "ingot/custom.hpp"
#include "runtime/calls/callee.hpp"

namespace ingot::runtime {

/// Throws an Argument error if the rule lacks a part.
Callee callee_of(Rule rule, const std::string& operation);

/// Whether a user's function has been called on this thread, and has not returned.
bool is_inside_rule();

}  // namespace ingot::runtime
