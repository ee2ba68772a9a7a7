// Origins that come from a file. A std::source_location can only name a line of this program, so a loaded origin has
// none: its `operation` points into a table, which knows its place. Recording pays nothing for that.
#pragma once
#include <string>
#include <string_view>

#include "ir/graph.hpp"

namespace ingot::ir {

/// Valid until the process ends, as a literal is. Equal arguments share one entry.
Origin loaded_origin(std::string_view operation, std::string_view place);

/// "model.cpp:41", whether it was recorded or loaded. Empty if it is unknown.
std::string place_of(const Origin& origin);

}  // namespace ingot::ir
