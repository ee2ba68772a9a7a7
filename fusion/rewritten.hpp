// A graph that a pass has rewritten, and how its nodes relate to the old ones.
#pragma once
#include <vector>

#include "ir/graph.hpp"

namespace ingot::fusion {

struct Rewritten {
  ir::Graph graph;
  std::vector<ir::NodeId> renamed;  ///< for each of the old nodes, the new one that has its value
  std::vector<ir::NodeId> origins;  ///< for each new node, the old one that it was made for

  /// Whether a new node has the value of an old one.
  bool is_old(ir::NodeId id) const { return renamed[origins[id]] == id; }
  /// Gives each new node the mark of the old one that it was made for.
  std::vector<bool> for_new_nodes(const std::vector<bool>& marks) const;

  ir::NodeId add(const ir::Node& node, ir::NodeId origin);
  /// An old node, reading the new nodes that have its operands' values.
  ir::Node with_new_operands(ir::Node node) const;
  /// Ends a rewrite of `old`, once each of its nodes is renamed.
  Rewritten finish(const ir::Graph& old) &&;
  /// The same for the result of an earlier rewrite, whose old nodes then count as this one's.
  Rewritten finish(const Rewritten& earlier) &&;
};

}  // namespace ingot::fusion
