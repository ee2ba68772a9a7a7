// The kernels of a plan while they are being formed: what each holds, and which must run before which.
#pragma once
#include <optional>
#include <span>
#include <vector>

#include "fusion/domain.hpp"
#include "ir/target.hpp"

namespace ingot::fusion {

using GroupId = std::int32_t;
inline constexpr GroupId no_group = -1;

/// What a kernel has only so much room for.
struct Load {
  int operations = 0, buffers = 0, numbers = 0;
  Load operator+(const Load& other) const {
    return {operations + other.operations, buffers + other.buffers, numbers + other.numbers};
  }
};

struct Group {
  std::int64_t extent = 0;  ///< of its outputs, as long as it has no domain
  std::optional<Domain> domain;
  bool is_alone = false;             ///< on the unfused path
  bool is_anchored = false;          ///< by an update, a sort, or a scan that no row kernel holds
  bool scans = false;                ///< within its rows
  bool sums_columns = false;         ///< on the side, which does not go with that
  bool is_turned = false;            ///< it loops over a product's elements, in another order than an output's
  bool permutes = false;             ///< it may read an input across its layout
  ir::NodeId product = ir::no_node;  ///< the one that it has or, while it has none, the one behind its first output
  int products = 0;
  bool attends = false;  ///< its product is an attention's
  int era = 0;           ///< how many barriers were recorded before it
  Load load;
  std::vector<ir::NodeId> outputs;
  std::vector<GroupId> producers;  ///< the groups whose outputs it reads
  bool feeds_larger = false;       ///< it is small, and a large group reads its outputs
  int level = 0;                   ///< above that of every group that reads its outputs

  /// Takes in what computing a node says about its schedule.
  void note(ir::NodeId id, const ir::Node& node);

  std::int64_t size() const { return domain ? domain->size() : extent; }
  bool takes_more_outputs() const { return !is_alone && !is_anchored; }
  /// Whether its schedule is still open.
  bool is_elementwise() const { return takes_more_outputs() && !domain && products == 0; }
  bool accepts(const Domain& other) const {
    if (is_turned || products > 0) return false;
    return domain ? *domain == other : extent == other.size() || extent == other.rows();
  }
};

/// Keeps the groups free of cycles.
///
/// Small work that a large kernel waits for is kept apart from other small work, which may need that kernel's results:
/// saving their launch could cut the large kernel in two. A loss's count of targets and its mean are such a pair.
class Groups {
 public:
  explicit Groups(const ir::Target& target) : target_(target) {}

  GroupId add(Group group);
  /// The group that this one has been merged into.
  GroupId find(GroupId id);
  Group& operator[](GroupId id) { return groups_[find(id)]; }
  /// Whether one kernel may hold this much. Each `slack` allows as many operations again.
  bool has_room(const Load& load, int slack = 0) const;

  /// Has `producer` run before `consumers`, unless it needs one of them.
  bool try_order(GroupId producer, std::span<const GroupId> consumers);
  /// Merges two groups that loop over the same elements, if both fit one kernel and neither needs the other.
  bool try_merge(GroupId a, GroupId b);
  /// The same for two groups whose schedules are known to go together.
  bool try_join(GroupId a, GroupId b);
  /// Merges small elementwise groups that are independent, which saves their launches.
  void merge_side_by_side();

  /// In an order in which they can run, and close to the program's own, which keeps few values alive.
  std::vector<GroupId> in_order();

 private:
  bool try_raise(GroupId group, int level, std::span<const GroupId> barred);
  void absorb(GroupId into, GroupId from);

  const ir::Target& target_;
  std::vector<Group> groups_;
  std::vector<GroupId> merged_into_;
};

}  // namespace ingot::fusion
