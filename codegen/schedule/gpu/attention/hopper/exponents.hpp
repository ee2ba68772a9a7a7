// The hardware's exponential is a power of two. Where the scores are scaled anyway, that scale takes in the change of
// base, which saves two of about eight instructions a score.
#pragma once
#include "codegen/schedule/attention.hpp"

namespace ingot::codegen::gpu::hopper {

class Exponents {
 public:
  Exponents(KernelWriter& writer, const Attention& attention);

  // As Attention's, but logits, peaks and shifts may be in base two, and a chain's weights keep their own type.
  kir::Value weigh(Evaluator& evaluator, const Position& at, const kir::Values& sums);
  kir::Value shift(kir::Value peak);
  kir::Value exponential(kir::Value x, kir::Value shift);
  /// The exponential of a logit, for which the scale and the shift take one instruction. That leaves the shift's own
  /// rounding error in the exponent, so the shift must not be huge.
  kir::Value exponential(Evaluator& evaluator, const Position& at, const kir::Values& sums, kir::Value shift);
  /// A peak, back in the logits' own base.
  kir::Value natural(kir::Value peak);

 private:
  bool is_scaled(ir::NodeId id) const;
  int varying_operand(const ir::Node& node) const;
  kir::Value rebased(Evaluator& evaluator, ir::NodeId id, const Position& at, kir::Value plus);
  kir::Value rebased(kir::Value x);
  kir::Value power_of_two(kir::Value x);

  KernelWriter& writer_;
  kir::Builder& b_;
  const ir::Graph& graph_;
  const Attention& attention_;
  bool is_in_base_two_;
};

}  // namespace ingot::codegen::gpu::hopper
