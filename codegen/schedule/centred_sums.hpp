// Sums about a centre that is known only after the row has been read, as a variance's and a softmax's are. Each part of
// the row sums about its own mean or peak, and parts are moved to a common one where they meet. That saves a pass.
#pragma once
#include "codegen/schedule/evaluator.hpp"
#include "fusion/passes.hpp"

namespace ingot::codegen {

using fusion::CentredSum;

/// The arithmetic of one.
class Centring {
 public:
  /// What is known of some elements. All lanes have the same count.
  struct Part {
    kir::Value leader, sum, count = {};
  };

  Centring(KernelWriter& writer, const CentredSum& centred);

  /// Of the elements at some positions, whose lanes are all on or all off. With a scalar `leader`, the lanes are
  /// folded.
  Part of_block(Evaluator& evaluator, std::span<const Position> block, int lanes, kir::Value leader) const;
  /// Commutative. It leaves the leader to the caller.
  Part combine(const Part& a, const Part& b) const;
  /// The sum that the graph asks for, once `evaluator` knows the leader.
  kir::Value result(Evaluator& evaluator, const Part& whole, const Position& row) const;

 private:
  kir::Value real(double value) const { return b_.real(difference_.dtype, value); }
  kir::Value inverse(kir::Value count) const;
  kir::Value own_centre(const Part& part) const;
  kir::Value term(kir::Value distance) const;

  KernelWriter& writer_;
  kir::Builder& b_;
  const ir::Node &difference_, &term_;
  bool squares_;
};

}  // namespace ingot::codegen
