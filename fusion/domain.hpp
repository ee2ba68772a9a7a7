// The iteration space of a reduction.
#pragma once
#include "ir/graph.hpp"
#include "ir/index.hpp"
#include "ir/target.hpp"

namespace ingot::fusion {

/// A reduction's operand as rows (one for each result) of columns (the elements that meet in it). Unit axes are dropped
/// and neighbouring axes of one kind merged, so kept and reduced axes alternate, and reshapes leave a domain the same.
class Domain {
 public:
  Domain() = default;
  Domain(const ir::Graph& graph, const ir::Node& reduction);
  /// `reduced` has a bit for each axis.
  Domain(const Shape& shape, ir::Bits reduced);
  bool operator==(const Domain&) const = default;

  const Shape& extents() const { return extents_; }
  bool is_reduced(int axis) const { return (axis % 2 == 0) == outermost_reduced_; }
  bool innermost_reduced() const { return is_reduced(static_cast<int>(extents_.size()) - 1); }
  /// Whether each row is one run of consecutive elements.
  bool has_contiguous_rows() const { return innermost_reduced() && extents_.size() <= 2; }
  /// The extent of the innermost reduced, or kept, axis; 1 if there is none.
  std::int64_t innermost_extent(bool reduced) const;

  std::int64_t size() const { return ir::element_count(extents_); }
  std::int64_t rows() const { return size() / columns(); }
  std::int64_t columns() const;

  /// The first axis that is reduced.
  int outer_axis() const { return outermost_reduced_ ? 0 : 1; }
  Domain with_outer_extent(std::int64_t extent) const;

  ir::Index row_of(ir::Indices& indices, ir::Index element) const { return place_of(indices, element, false); }
  ir::Index column_of(ir::Indices& indices, ir::Index element) const { return place_of(indices, element, true); }
  ir::Index element(ir::Indices& indices, ir::Index row, ir::Index column) const;

 private:
  ir::Index place_of(ir::Indices& indices, ir::Index element, bool among_reduced) const;

  Shape extents_;
  bool outermost_reduced_ = false;
};

/// Some GPU kernels need a whole row in one workgroup's registers. A thread then holds this much of it.
inline constexpr std::int64_t held_columns_per_thread = 16;
std::int64_t max_held_columns(const ir::Target& target);

}  // namespace ingot::fusion
