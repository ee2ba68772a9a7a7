// INGOT_DUMP_TARGETS: also compiles what a device runs for other targets, and dumps those kernels.
#pragma once
#include "runtime/backend.hpp"
#include "runtime/jit/ahead_of_time.hpp"

namespace ingot::runtime {

/// The backend itself if the variable is not set. Throws an Argument error if a target is unknown or lacks its
/// compiler.
std::unique_ptr<Backend> with_target_dumps(std::unique_ptr<Backend> backend);

/// Dumps one graph for a named target, with its sizes compiled in.
void dump_for_target(ir::Graph graph, std::string_view target, const Progress& progress);

}  // namespace ingot::runtime
