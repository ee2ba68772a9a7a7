#include "fusion/needs.hpp"

#include <algorithm>
#include <utility>

#include "ir/access.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

// Sites multiply along a chain of stencils, so a value with more than this in one kernel is stored. So is one with
// half as many repeats in several, or each of those kernels would follow the chain to its start.
constexpr int max_sites = 12;

}  // namespace

std::vector<GroupId> groups_of(const Sites& sites) {
  std::vector<GroupId> groups;
  for (const Site& site : sites) {
    if (groups.empty() || groups.back() != site.group) groups.push_back(site.group);
  }
  return groups;
}

std::span<const Site> sites_in(const Sites& sites, GroupId group) {
  return std::ranges::equal_range(sites, group, {}, &Site::group);
}

ir::Index Needs::counter(std::int64_t extent) {
  const auto [at, is_new] = counters_.try_emplace(extent);
  if (is_new) at->second = indices_.variable(extent);
  return at->second;
}

void Needs::normalize(Sites& sites) {
  for (Site& site : sites) site.group = groups_.find(site.group);
  std::ranges::sort(sites);
  sites.erase(std::ranges::unique(sites).begin(), sites.end());
}

bool Needs::has_room(GroupId id, const ir::Node& node, std::size_t site_count, int outputs) {
  const Group& group = groups_[id];
  const Load more{static_cast<int>(site_count), node.arity() + outputs, node.arity()};
  if (ir::is_view(node.op) && outputs == 0) return groups_.has_room({group.load.operations}, 1);
  return !group.is_alone && site_count <= max_sites && groups_.has_room(group.load + more);
}

bool Needs::lacks_room(const ir::Node& node, const Sites& sites) {
  const std::vector<GroupId> groups = groups_of(sites);
  if (ir::is_scalar(node.op) && sites.size() - groups.size() >= max_sites / 2 && groups.size() > 1) return true;
  return !std::ranges::all_of(groups,
                              [&](GroupId group) { return has_room(group, node, sites_in(sites, group).size(), 0); });
}

void Needs::compute_at(NodeId id, const Sites& sites) {
  const ir::Node& node = graph_[id];
  for (const GroupId group : groups_of(sites)) {
    if (claims_.part(id) != Claims::Part::Inner) groups_[group].note(id, node);
    if (claims_.part(id) == Claims::Part::Product) start_attention(id, group);
    Load& load = groups_[group].load;
    if (!ir::is_constant(node.op)) load.operations += static_cast<int>(sites_in(sites, group).size());
    if (!ir::is_constant(node.op) && !ir::checks_indices(node.op)) --load.buffers;  // else a flag takes its place
  }
  for (const Site& site : sites) {
    for (int k = 0; k < node.arity(); ++k) need(node.operand_ids[k], operand_site(id, k, site));
  }
}

void Needs::start_attention(NodeId product, GroupId group) {
  groups_[group].attends = true;
  const GroupId expected = std::exchange(claims_.claim(product).group, group);
  if (expected != no_group && groups_.find(expected) != group) claims_.fail(product);
}

Site Needs::operand_site(NodeId id, int operand, const Site& site) {
  const ir::Node& node = graph_[id];
  if (!ir::needs_schedule(node.op)) {
    return {site.group, site.extent, ir::operand_index(indices_, graph_, node, operand, site.index), site.factor,
            site.product};
  }
  const std::int64_t size = graph_[node.operand_ids[operand]].size();
  const Claims::Part part = claims_.part(id);
  if (part == Claims::Part::Row || (part == Claims::Part::Product && operand == 0))
    return {site.group, size, counter(size), weights};
  if (ir::is_scan(node.op)) return {site.group, size, site.index};
  if (node.op != Op::Matmul) return {site.group, size, counter(size)};
  // Siblings read their left operand together.
  return {site.group, size, counter(size), operand, part == Claims::Part::Inner ? id : groups_[site.group].product};
}

// Until it turns out to be computed there, a node counts as one of the group's buffers.
void Needs::need(NodeId id, const Site& site) {
  Sites& sites = sites_[id];
  const bool is_counted = !sites.empty() && groups_.find(sites.back().group) == site.group;
  Load& load = groups_[site.group].load;
  if (!is_counted && graph_[id].op == Op::Number) ++load.numbers;
  if (!is_counted && !ir::is_constant(graph_[id].op)) ++load.buffers;
  if (sites.empty() || sites.back() != site) sites.push_back(site);
}

}  // namespace ingot::fusion
