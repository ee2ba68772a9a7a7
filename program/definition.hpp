// What a program computes, as data.
#pragma once
#include <array>
#include <string>
#include <vector>

#include "ingot/program.hpp"
#include "ir/graph.hpp"

namespace ingot::program {

inline constexpr std::int64_t max_draws = 1'000'000;

struct Terminal {
  Port port;
  ir::NodeId node = ir::no_node;  ///< none if it is empty
};

/// Each Input node belongs to one input or one constant. A Number that a RandomBits reads stands for the device's seed,
/// or for the draw that comes so many after the run's first.
struct Definition {
  ir::Graph graph;                        ///< its outputs are those of `outputs` that are no Input
  std::vector<Terminal> inputs, outputs;  ///< by name
  std::vector<Terminal> constants;
  std::int64_t draws = 0;  ///< by which a run advances the device's random sequence
};

/// Sets the graph's outputs from the program's.
void mark_outputs(Definition& definition);

/// The graph for a run that may overwrite those of the inputs, by their place in `inputs`, that are marked.
ir::Graph graph_to_run(const Definition& definition, const std::vector<bool>& may_overwrite);
/// Whether a run may overwrite each input, if nothing else holds it: not one that is also an output.
std::vector<bool> overwritable_inputs(const Definition& definition);

/// What a program is prepared for: all inputs moved in, and none. Any other choice has the same kernels.
std::array<std::vector<bool>, 2> usual_overwrites(const Definition& definition);

}  // namespace ingot::program
