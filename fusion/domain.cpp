#include "fusion/domain.hpp"

#include <algorithm>

#include "ir/access.hpp"

namespace ingot::fusion {

Domain::Domain(const ir::Graph& graph, const ir::Node& reduction)
    : Domain(graph[reduction.operand_ids[0]].shape, reduction.bits) {}

Domain::Domain(const Shape& shape, ir::Bits reduced) {
  for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) {
    if (shape[axis] == 1) continue;
    const bool reduces = (reduced >> axis & 1) != 0;
    if (extents_.empty()) outermost_reduced_ = reduces;
    if (extents_.empty() || innermost_reduced() != reduces) extents_.push_back(1);
    extents_[-1] *= shape[axis];
  }
}

std::int64_t Domain::innermost_extent(bool reduced) const {
  if (innermost_reduced() == reduced) return extents_[-1];
  return extents_.size() > 1 ? extents_[-2] : 1;
}

std::int64_t Domain::columns() const {
  std::int64_t count = 1;
  for (int axis = 0; axis < static_cast<int>(extents_.size()); ++axis) {
    if (is_reduced(axis)) count *= extents_[axis];
  }
  return count;
}

Domain Domain::with_outer_extent(std::int64_t extent) const {
  constexpr ir::Bits every_other_axis = 0x5555'5555;
  return {ir::with_extent(extents_, outer_axis(), extent), every_other_axis << outer_axis()};
}

ir::Index Domain::place_of(ir::Indices& indices, ir::Index element, bool among_reduced) const {
  ir::Index place = indices.constant(0);
  for (int axis = 0; axis < static_cast<int>(extents_.size()); ++axis) {
    if (is_reduced(axis) != among_reduced) continue;
    place = indices.multiply_add(place, extents_[axis], ir::coordinate(indices, element, extents_, axis));
  }
  return place;
}

ir::Index Domain::element(ir::Indices& indices, ir::Index row, ir::Index column) const {
  ir::Index at = indices.constant(0);
  for (int axis = static_cast<int>(extents_.size()) - 1; axis >= 0; --axis) {
    ir::Index& rest = is_reduced(axis) ? column : row;
    at = indices.multiply_add(indices.modulo(rest, extents_[axis]), ir::stride_of(extents_, axis), at);
    rest = indices.divide(rest, extents_[axis]);
  }
  return at;
}

std::int64_t max_held_columns(const ir::Target& target) {
  constexpr int max_team = 512;
  return held_columns_per_thread * std::min(max_team, target.max_workgroup_size);
}

}  // namespace ingot::fusion
