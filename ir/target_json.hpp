// Targets to and from JSON.
#pragma once
#include "ir/json.hpp"
#include "ir/target.hpp"

namespace ingot::ir {

inline constexpr std::size_t max_architecture_bytes = 16384;  // a CPU's lists all its features

Json to_json(const Target& target);
/// A member that is absent keeps its default.
Target target_from_json(const JsonField& field);

}  // namespace ingot::ir
