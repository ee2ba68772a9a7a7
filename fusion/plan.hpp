// Decides which kernels a graph becomes, and where its values lie. A pure function of the graph and the target.
#pragma once
#include <vector>

#include "fusion/cause.hpp"
#include "fusion/epilogues.hpp"
#include "fusion/optimization.hpp"
#include "fusion/storage.hpp"
#include "ir/target.hpp"

namespace ingot::fusion {

struct Plan {
  std::vector<Optimization> optimizations;  ///< in the order in which they run
  Storage storage;
  std::vector<std::vector<Cause>> causes = {};  ///< by optimization, for each of its outputs
};

/// A node marked in `alone` fuses with nothing but the views and constants that it reads: the unfused path.
Plan plan(const ir::Graph& graph, const ir::Target& target, const std::vector<bool>& alone,
          Epilogues epilogues = Epilogues::Any);

}  // namespace ingot::fusion
