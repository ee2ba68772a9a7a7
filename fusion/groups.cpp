#include "fusion/groups.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace ingot::fusion {
namespace {

// Compile time grows faster than a kernel does, and past this a launch more costs next to nothing.
constexpr int max_operations = 512;
// Of a kernel's scalar arguments, these are left for sizes.
constexpr int scalars_for_sizes = 64;
// A search for a cycle gives up after this many groups, which keeps planning linear.
constexpr int max_search = 64;
// Up to the first, a kernel's time is mostly its launch, even if it loses its tiles. Up to the others, that still
// shows.
constexpr std::int64_t max_tiny_extent = 1 << 16, max_small_extent_on_cpu = 1 << 18, max_small_extent_on_gpu = 1 << 22;

constexpr std::int64_t min_large_size = 1 << 20;

bool loop_alike(const Group& a, const Group& b) {
  if (a.domain) return b.accepts(*a.domain);
  return b.domain ? a.accepts(*b.domain) : a.extent == b.extent;
}

}  // namespace

void Group::note(ir::NodeId id, const ir::Node& node) {
  permutes |= node.op == ir::Op::Permute;
  if (node.op == ir::Op::Matmul) {
    if (products++ == 0) product = id;
  } else if (ir::is_scan(node.op) && domain) {
    scans = true;
  } else {
    is_anchored |= ir::is_anchor(node.op);
  }
}

GroupId Groups::add(Group group) {
  groups_.push_back(std::move(group));
  return merged_into_.emplace_back(static_cast<GroupId>(merged_into_.size()));
}

GroupId Groups::find(GroupId id) {
  while (merged_into_[id] != id) id = merged_into_[id] = merged_into_[merged_into_[id]];
  return id;
}

bool Groups::has_room(const Load& load, int slack) const {
  return load.operations <= max_operations * (1 + slack) && load.buffers <= target_.max_buffers &&
         load.numbers <= target_.max_scalars - scalars_for_sizes;
}

// Lifts a group to `level`, and its producers above that. If this reaches a barred group, that one comes before it.
bool Groups::try_raise(GroupId group, int level, std::span<const GroupId> barred) {
  std::map<GroupId, int> raised;
  std::vector<std::pair<GroupId, int>> to_visit{{group, level}};
  for (int visits = 0; !to_visit.empty(); ++visits) {
    const auto [id, at_least] = to_visit.back();
    to_visit.pop_back();
    if (std::ranges::find(barred, id) != barred.end() || visits == max_search) return false;
    int& planned = raised.try_emplace(id, groups_[id].level).first->second;
    if (planned >= at_least) continue;
    planned = at_least;
    for (const GroupId producer : groups_[id].producers) {
      if ((*this)[producer].level <= at_least) to_visit.emplace_back(find(producer), at_least + 1);
    }
  }
  for (const auto& [id, planned] : raised) groups_[id].level = planned;
  return true;
}

bool Groups::try_order(GroupId producer, std::span<const GroupId> consumers) {
  int level = 0;
  bool feeds_larger = false;
  for (const GroupId consumer : consumers) {
    level = std::max(level, groups_[consumer].level + 1);
    feeds_larger |= groups_[consumer].size() >= std::max(min_large_size, 16 * groups_[producer].size());
  }
  // Attention does far more than the size of its result says.
  feeds_larger &= groups_[producer].size() < min_large_size && !groups_[producer].attends;
  if (feeds_larger && !groups_[producer].feeds_larger && !groups_[producer].outputs.empty()) return false;
  if (!try_raise(producer, level, consumers)) return false;
  groups_[producer].feeds_larger |= feeds_larger;
  for (const GroupId consumer : consumers) groups_[consumer].producers.push_back(producer);
  return true;
}

bool Groups::try_merge(GroupId a, GroupId b) {
  const Group &one = groups_[a], &other = groups_[b];
  if (!one.takes_more_outputs() || !other.takes_more_outputs() || one.products > 0 || other.products > 0) return false;
  if ((one.scans || other.scans) && (one.sums_columns || other.sums_columns)) return false;
  const bool are_small_alike = one.size() == other.size() || std::min(one.size(), other.size()) == 1;
  if (one.feeds_larger != other.feeds_larger && are_small_alike) return false;
  return loop_alike(one, other) && try_join(a, b);
}

bool Groups::try_join(GroupId a, GroupId b) {
  if (groups_[a].level < groups_[b].level) std::swap(a, b);
  const Group &upper = groups_[a], &lower = groups_[b];
  if (upper.era != lower.era || !has_room(upper.load + lower.load) || !try_raise(b, upper.level, std::array{a}))
    return false;
  absorb(a, b);
  return true;
}

void Groups::absorb(GroupId into, GroupId from) {
  Group& group = groups_[into];
  const Group other = std::move(groups_[from]);
  merged_into_[from] = into;
  if (!group.domain) group.domain = other.domain;
  if (group.product == ir::no_node) group.product = other.product;
  group.products += other.products;
  group.scans |= other.scans;
  group.sums_columns |= other.sums_columns;
  group.is_turned |= other.is_turned;
  group.permutes |= other.permutes;
  group.load = group.load + other.load;
  group.outputs.insert(group.outputs.end(), other.outputs.begin(), other.outputs.end());
  group.producers.insert(group.producers.end(), other.producers.begin(), other.producers.end());
}

// Groups on one level cannot need each other.
void Groups::merge_side_by_side() {
  const std::int64_t max_extent =
      target_.kind == ir::Target::Kind::Cpu ? max_small_extent_on_cpu : max_small_extent_on_gpu;
  std::map<std::pair<int, int>, GroupId> open;
  for (GroupId id = 0; id < std::ssize(groups_); ++id) {
    const Group& group = groups_[id];
    if (find(id) != id || !group.is_elementwise()) continue;
    if (group.extent > (group.permutes ? max_tiny_extent : max_extent)) continue;
    GroupId& neighbour = open.try_emplace({group.level, group.era}, id).first->second;
    if (neighbour != id && has_room(groups_[neighbour].load + group.load)) {
      absorb(neighbour, id);
    } else {
      neighbour = id;
    }
  }
}

std::vector<GroupId> Groups::in_order() {
  std::vector<std::vector<GroupId>> consumers(groups_.size());
  std::vector<std::size_t> waiting_for(groups_.size());
  std::set<std::pair<ir::NodeId, GroupId>> ready;
  const auto release = [&](GroupId id) { ready.emplace(std::ranges::max(groups_[id].outputs), id); };
  for (GroupId id = 0; id < std::ssize(groups_); ++id) {
    if (find(id) != id) continue;
    for (const GroupId producer : groups_[id].producers) consumers[find(producer)].push_back(id);
    waiting_for[id] = groups_[id].producers.size();
    if (waiting_for[id] == 0) release(id);
  }
  std::vector<GroupId> order;
  while (!ready.empty()) {
    order.push_back(ready.extract(ready.begin()).value().second);
    for (const GroupId consumer : consumers[order.back()]) {
      if (--waiting_for[consumer] == 0) release(consumer);
    }
  }
  return order;
}

}  // namespace ingot::fusion
