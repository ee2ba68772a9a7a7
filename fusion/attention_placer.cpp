#include "fusion/attention_placer.hpp"

#include <algorithm>
#include <utility>

namespace ingot::fusion {

using ir::NodeId;

bool AttentionPlacer::place(NodeId id, Sites& sites, bool is_output) {
  const Claims::Part part = claims_.part(id);
  if (part == Claims::Part::None || part == Claims::Part::Product) return false;
  const bool is_placed =
      part == Claims::Part::Inner ? place_among_scores(id, sites, is_output) : place_among_rows(id, sites, is_output);
  if (!is_placed) claims_.fail(id);
  return is_placed;
}

bool AttentionPlacer::place_among_scores(NodeId id, Sites& sites, bool is_output) {
  const bool is_needed_outside = is_output || std::ranges::count(sites, weights, &Site::factor) < std::ssize(sites);
  if ((is_needed_outside && !keep(id, sites)) || needs_.lacks_room(graph_[id], sites)) return false;
  if (const std::vector<GroupId> groups = groups_of(sites); groups.size() == 2 && pair_up(groups[0], groups[1]))
    needs_.normalize(sites);
  needs_.compute_at(id, sites);
  return true;
}

// A backward pass may store one value for each score, and then `sites` has only its own.
bool AttentionPlacer::keep(NodeId id, Sites& sites) {
  Sites own, others;
  for (const Site& site : sites) (site.factor == weights ? own : others).push_back(site);
  if (!has_warpgroups_ || !ir::is_half(graph_[id].dtype) || own.size() != 1) return false;
  const GroupId home = own[0].group;
  if (!is_single(home) || own[0].index != needs_.counter(graph_[id].size())) return false;
  Attention& attention = claims_.claim(groups_[home].product).attention;
  if (attention.softmax || !groups_.try_order(home, groups_of(others))) return false;
  attention.kept = id;
  groups_[home].outputs.push_back(id);
  ++groups_[home].load.buffers;
  sites = own;
  return true;
}

bool AttentionPlacer::is_single(GroupId id) {
  const Group& group = groups_[id];
  return group.attends && group.products == 1 && claims_.claim(group.product).attention.kept == ir::no_node;
}

// Only warpgroups have the registers for two results.
bool AttentionPlacer::pair_up(GroupId a, GroupId b) {
  if (!has_warpgroups_ || !is_single(a) || !is_single(b)) return false;
  const Attention &one = claims_.claim(groups_[a].product).attention,
                  &other = claims_.claim(groups_[b].product).attention;
  const bool rides = can_ride_with(graph_, one, other) || can_ride_with(graph_, other, one);
  return rides && ir::is_half(graph_[one.weights].dtype) && groups_.try_join(a, b);
}

// The kernel has a softmax's peak and total for its own rows, and stores them, or their log-sum-exp, for other kernels.
bool AttentionPlacer::place_among_rows(NodeId id, const Sites& sites, bool is_output) {
  const ir::Node& node = graph_[id];
  Claims::Claim& claim = claims_.claim(id);
  if (claim.group == no_group && (sites.empty() || is_output || groups_of(sites).size() > 1)) return false;
  if (claim.group == no_group) claim.group = sites.front().group;
  const GroupId home = groups_.find(claim.group);
  const ir::Node& result = graph_[claim.attention.product];
  const Site in_epilogue{home, result.size(), needs_.indices().divide(needs_.counter(result.size()), result.shape[-1])};
  Sites own, others;
  for (const Site& site : sites) {
    const bool is_own = site == in_epilogue || (site.group == home && site.factor == weights);
    (is_own ? own : others).push_back(is_own ? Site{home, node.size(), needs_.counter(node.size()), weights} : site);
  }
  if (is_output || ((ir::is_reduction(node.op) || id == claim.attention.log_total) && !others.empty())) {
    if (!groups_.try_order(home, groups_of(std::exchange(others, {})))) return false;
    groups_[home].outputs.push_back(id);
    ++groups_[home].load.buffers;
    own.push_back({home, node.size(), needs_.counter(node.size()), weights});
  }
  own.insert(own.end(), others.begin(), others.end());
  needs_.normalize(own);
  needs_.compute_at(id, own);
  return true;
}

}  // namespace ingot::fusion
