// The fusers, as one walk from the outputs back to the inputs.
//
// The walk knows, for each node, the sites where its consumers need it: which kernel, at which element. Kernels that
// need it at the same element merge. Then it is either computed at each site, which passes the sites on to its
// operands, or stored: by a kernel that has it at hand anyway, else by a new one. A reduction is at hand in a kernel
// that needs only each element's own row of it, which is how softmax and norms become one kernel. products.hpp
// and attention.hpp have what is particular to those.
#pragma once
#include <vector>

#include "fusion/cause.hpp"
#include "fusion/epilogues.hpp"
#include "fusion/groups.hpp"

namespace ingot::fusion {

struct Grouping {
  std::vector<Group> groups;  ///< in an order in which they can run
  std::vector<Cause> causes;  ///< by node, for those that are stored
};

/// What the groups do not store is computed in each group that needs it.
Grouping form_groups(const ir::Graph& graph, const ir::Target& target, const std::vector<bool>& alone,
                     Epilogues epilogues);

}  // namespace ingot::fusion
