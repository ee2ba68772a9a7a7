// Chooses layouts in memory. A stored value is row-major, so that is a matter of where a graph permutes.
#pragma once
#include <vector>

#include "ir/graph.hpp"
#include "ir/index.hpp"

namespace ingot::fusion {

struct Rewritten {
  ir::Graph graph;
  std::vector<ir::NodeId> renamed;  ///< for each of the old nodes, the new one that has its value
  std::vector<ir::NodeId> origins;  ///< for each new node, the old one that it was made for

  /// Whether a new node has the value of an old one.
  bool is_old(ir::NodeId id) const { return renamed[origins[id]] == id; }
  /// Gives each new node the mark of the old one that it was made for.
  std::vector<bool> for_new_nodes(const std::vector<bool>& marks) const;
};

/// Moves each Permute of a product's result past the work that follows, for as long as that work can be done in any
/// order of axes and is not `alone`. So it joins the product's kernel, and what it stores keeps the product's layout: a
/// chain of convolutions stays channels-last. Likewise a Permute whose windows are reduced, or several of whose axes
/// are, and one that is turned back later or has whole lines gathered.
Rewritten sink_permutes(const Rewritten& given, const std::vector<bool>& alone);

/// Whether an index takes even steps along each of the last two axes of a shape, as `counter` goes through that.
bool is_strided(ir::Indices& indices, ir::Index at, ir::Index counter, const Shape& shape);

}  // namespace ingot::fusion
