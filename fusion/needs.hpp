// Where each node is needed, as the walk that forms groups goes from the outputs back to the inputs.
#pragma once
#include <map>

#include "fusion/claims.hpp"

namespace ingot::fusion {

// In place of the number of a product's operand: none, or the weights of an attention.
inline constexpr int no_factor = -1, weights = 2;

/// A group needs the element `index` of a node, as a function of its loop over `extent` elements or rows.
struct Site {
  GroupId group;
  std::int64_t extent;
  ir::Index index;
  int factor = no_factor;  ///< the operand of `product` that the loop is over, if it is
  ir::NodeId product = ir::no_node;

  bool is_operand() const { return factor != no_factor && factor != weights; }
  auto operator<=>(const Site&) const = default;
};
using Sites = std::vector<Site>;

// Of normalized sites.
std::vector<GroupId> groups_of(const Sites& sites);
std::span<const Site> sites_in(const Sites& sites, GroupId group);

class Needs {
 public:
  Needs(const ir::Graph& graph, Groups& groups, Claims& claims)
      : graph_(graph), groups_(groups), claims_(claims), sites_(graph.nodes.size()) {}

  ir::Indices& indices() { return indices_; }
  /// All groups share one counter for each extent, so that their sites compare.
  ir::Index counter(std::int64_t extent);

  /// Once all of a node's consumers are placed.
  Sites take(ir::NodeId id) { return std::move(sites_[id]); }
  /// Names each group as it is called after merges, sorts the sites, and drops repeats.
  void normalize(Sites& sites);

  bool has_room(GroupId id, const ir::Node& node, std::size_t site_count, int outputs);
  bool lacks_room(const ir::Node& node, const Sites& sites);
  /// Has the groups compute a node at these sites, so that they need its operands.
  void compute_at(ir::NodeId id, const Sites& sites);

 private:
  void start_attention(ir::NodeId product, GroupId group);
  Site operand_site(ir::NodeId id, int operand, const Site& site);
  void need(ir::NodeId id, const Site& site);

  const ir::Graph& graph_;
  Groups& groups_;
  Claims& claims_;
  ir::Indices indices_;
  std::map<std::int64_t, ir::Index> counters_;
  std::vector<Sites> sites_;
};

}  // namespace ingot::fusion
