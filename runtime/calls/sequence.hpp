// Runs a graph that has calls: the backend's executable for each stage, and the calls between them.
#pragma once
#include "runtime/backend.hpp"

namespace ingot::runtime {

class Context;

/// As Backend::prepare.
std::unique_ptr<Executable> prepare_sequence(Context& context, std::shared_ptr<const ir::Graph> graph,
                                             Preparation preparation);

}  // namespace ingot::runtime
