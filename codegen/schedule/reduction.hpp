// What every reduction schedule shares: the arithmetic of partial results.
#pragma once
#include <vector>

#include "codegen/schedule/centred_sums.hpp"

namespace ingot::codegen {

using fusion::Pass;
using fusion::Passes;

/// The partial results of some reductions, side by side: one value each, or an extreme and its column. Those of
/// centred sums come last.
/// All values of one state have the same lanes, each lane being a partial result of its own.
class Reducer {
 public:
  Reducer(KernelWriter& writer, std::vector<ir::NodeId> reductions, std::span<const CentredSum> centred = {});

  kir::Values identity(int lanes) const;
  /// The state of the single elements at a position, whose column is `column`. Lanes that are off hold the identity.
  kir::Values element(Evaluator& evaluator, const Position& at, ir::Index column, int lanes) const;
  /// The same with its lanes folded, where they are all on or all off.
  kir::Values folded_element(Evaluator& evaluator, const Position& at, ir::Index column, int lanes) const;
  /// A state with a row in each lane, and one more column. Lanes that are off hold anything.
  kir::Values add(const kir::Values& state, Evaluator& evaluator, const Position& at, ir::Index column) const;
  /// Adds the centred sums to the state that a Reducer without them has for a block. There is no other way to start
  /// them.
  kir::Values centre(kir::Values state, Evaluator& evaluator, std::span<const Position> block, int lanes) const;
  /// Commutative, so that threads that combine the same two states agree.
  kir::Values combine(const kir::Values& a, const kir::Values& b) const { return merge(a, b, false); }
  /// The same, and cheaper for an extreme's column, where `a` has elements and all of them come before those of `b`.
  kir::Values extend(const kir::Values& a, const kir::Values& b) const { return merge(a, b, true); }
  /// The identity where `condition` is false; with no condition, the state.
  kir::Values keep_if(kir::Value condition, kir::Values state) const;
  /// Combines a state's lanes into scalars.
  kir::Values fold_lanes(kir::Values state) const;
  /// Combines the states of `count` threads of a subgroup, `spacing` apart. Each gets the total.
  kir::Values across_threads(kir::Values state, int count, int spacing = 1) const;
  /// Makes a complete state the reductions' results. Only centred sums need the row.
  void finish(Evaluator& evaluator, const kir::Values& state, const Position& row = {}) const;

  const std::vector<DType>& dtypes() const { return dtypes_; }

 private:
  struct Follower {
    CentredSum centred;
    std::size_t leader_slot, slot, slots;

    Centring::Part part_of(const kir::Values& state) const;
    void append(kir::Values& state, const Centring::Part& part) const;
  };

  kir::Values merge(const kir::Values& a, const kir::Values& b, bool is_ordered) const;
  kir::Values unmasked_element(Evaluator& evaluator, const Position& at, ir::Index column, int lanes) const;

  KernelWriter& writer_;
  const ir::Graph& graph_;
  std::vector<ir::NodeId> reductions_;
  std::vector<Follower> followers_;
  std::vector<DType> dtypes_;
  std::vector<ir::Bits> identities_;
};

}  // namespace ingot::codegen
