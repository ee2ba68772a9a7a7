// Keeps the nodes that an attention claims in its kernel, as the walk that forms groups meets them.
#pragma once
#include "fusion/needs.hpp"

namespace ingot::fusion {

class AttentionPlacer {
 public:
  AttentionPlacer(const ir::Graph& graph, const ir::Target& target, Groups& groups, Claims& claims, Needs& needs)
      : graph_(graph), has_warpgroups_(target.has_warpgroups), groups_(groups), claims_(claims), needs_(needs) {}

  /// Tells whether the node is inside an attention, and now has its place there.
  bool place(ir::NodeId id, Sites& sites, bool is_output);

 private:
  bool place_among_scores(ir::NodeId id, Sites& sites, bool is_output);
  bool keep(ir::NodeId id, Sites& sites);
  bool place_among_rows(ir::NodeId id, const Sites& sites, bool is_output);
  /// Whether a group is one attention that keeps no score.
  bool is_single(GroupId id);
  bool pair_up(GroupId a, GroupId b);

  const ir::Graph& graph_;
  bool has_warpgroups_;
  Groups& groups_;
  Claims& claims_;
  Needs& needs_;
};

}  // namespace ingot::fusion
