// The threads that share a row: which columns each one takes, and how they combine what they found.
#pragma once
#include <functional>

#include "codegen/schedule/gpu/layout.hpp"
#include "codegen/schedule/reduction.hpp"

namespace ingot::codegen::gpu {

/// Some columns of the current row, one in each lane; in a columnwise layout, one column of some rows.
struct Columns {
  ir::Index index;
  Mask mask;
  int lanes;
  bool is_aligned_in_memory = false;  ///< known from how the row was peeled, which the index does not show
};

class Team {
 public:
  /// The team takes its row from `row_block`, by default that of the workgroup.
  Team(KernelWriter& writer, const Layout& layout, kir::Value row_block = {});

  ir::Index row() const { return row_.index; }
  /// This thread's columns, in a resident layout.
  std::span<const Columns> resident() const { return resident_; }
  /// Those of the step that starts at this vector, in a layout that loops.
  std::vector<Columns> step_at(kir::Value first) { return step_from(b_.add(first, place_), false); }
  kir::Value split() const { return split_; }
  const Position& row_position() const { return row_; }
  /// Runs `body` in one thread of all that share a real row and a split.
  void as_leader(const std::function<void()>& body);

  using Element = std::function<kir::Values(const Columns&)>;
  using AfterStep = std::function<void(std::span<const Columns>)>;
  /// Visits this thread's columns, and returns the combination of what `element` gives for them.
  kir::Values sweep(const Reducer& reducer, const Element& element, const AfterStep& after_step);

  /// Gives a step's state. In a loop, `first` is its first vector.
  using Step = std::function<kir::Values(std::span<const Columns>, kir::Value first)>;
  /// The same, a step at a time. After a sweep, one that goes backwards starts with what the caches are likeliest to
  /// hold.
  kir::Values sweep_steps(const Reducer& reducer, const Step& step, bool is_backward = false);
  static kir::Values visit(std::span<const Columns> step, const Reducer& reducer, const Element& element);

  /// Combines the members' states, so that every one of them has the whole.
  kir::Values combine(const Reducer& reducer, kir::Values state);
  /// After the last combine(): keeps each workgroup of a cluster alive until the others have read from it.
  void leave();

 private:
  void locate_row(kir::Value row_block);
  void peel();
  /// Which vector of the row comes in this turn.
  kir::Value in_tiles(kir::Value number);
  std::vector<Columns> step_from(kir::Value first, bool is_only_step);
  kir::Values shuffle(const Reducer& reducer, kir::Values state, int members);
  kir::Value cell(kir::Value writer);
  kir::Values exchange(const Reducer& reducer, const kir::Values& state, int writers, int workgroups);
  kir::Values read_states(const Reducer& reducer, std::span<const kir::Memory> arrays, int writers, int workgroups);

  KernelWriter& writer_;
  kir::Builder& b_;
  const Layout& layout_;
  int neighbours_;  // members in one subgroup
  kir::Value member_, slot_, rank_, split_;
  kir::Value place_;           // among all the threads that share the row
  kir::Value vectors_, head_;  // the row's whole vectors, and the elements before them
  Position row_;
  std::vector<Columns> resident_, peeled_;
};

}  // namespace ingot::codegen::gpu
