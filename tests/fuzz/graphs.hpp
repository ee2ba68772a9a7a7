// For the targets whose inputs hold graphs.
#pragma once
#include <vector>

#include "fusion/plan.hpp"
#include "ingot/program.hpp"

namespace ingot::fuzz {

/// Small ones, which between them have every class of primitive.
std::vector<Program> sample_programs();
/// The same as graphs, without their places in the source.
std::vector<ir::Graph> sample_graphs();

const ir::Target& sample_target();
/// A graph that a reader accepts must be one that the planner can take.
fusion::Plan plan(const ir::Graph& graph);

}  // namespace ingot::fuzz
