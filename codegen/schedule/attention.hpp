// An attention optimization, as all its schedules see it. For each row they go through the keys in blocks:
//
//   scores  = left @ right, for each of `scores`
//   weights = weigh(scores); with a softmax, those are logits, and the weights their exponentials over the peak so far
//   weights = weights * gate, if that softmax has gates, once they are added to its total
//   sums   += weights @ values.rights[0], after rescaling by how far the peak has risen
#pragma once
#include "codegen/schedule/product.hpp"
#include "fusion/attention.hpp"

namespace ingot::codegen {

/// Of a row's softmax, over the keys so far: the largest logit, and the sum of the exponentials under its shift.
struct RowState {
  kir::Value peak, total;
};

class Attention {
 public:
  /// One of those that are in the problem.
  Attention(const Problem& problem, const std::vector<fusion::Attention>& found, std::size_t number);

  const fusion::Attention parts;
  Product values;  ///< its left factor is never evaluated
  std::vector<Product> scores;
  std::int64_t batches, rows, keys, width;
  DType sum_type;
  ir::NodeId masked;                 ///< what tells the blocks that can be skipped: the weights, or a rider's core
  const Attention* rider = nullptr;  ///< whose result the kernel is to give too. Only Hopper's is ever asked to

  bool has_softmax() const { return parts.softmax.has_value(); }
  bool has_gates() const { return parts.softmax && !parts.softmax->gates.empty(); }
  bool keeps_scores() const { return parts.kept != ir::no_node; }
  std::string description() const;

  ir::Index score_index(ir::Indices& indices, ir::Index batch, ir::Index row, ir::Index key) const;
  /// The logits or, with no softmax, the weights at a position, in the sums' type. Only a chain's are rounded to a half
  /// one on the way. `sums` has a value for each of `scores`.
  kir::Value weigh(KernelWriter& writer, Evaluator& evaluator, const Position& at, const kir::Values& sums) const;
  /// The part of that which tells the evaluator the scores.
  void bind_scores(kir::Builder& b, Evaluator& evaluator, const kir::Values& sums) const;
  /// What is to be stored for a position that has been weighed, if scores are kept. Only GPUs' tiles are ever asked to.
  kir::Value kept_at(KernelWriter& writer, Evaluator& evaluator, const Position& at) const;
  /// What stands for a weight past the last key: minus infinity, or zero.
  kir::Value nothing(kir::Builder& b) const;

  // The softmax. These take scalars, or vectors of rows.
  RowState first_state(kir::Builder& b) const;
  /// What is subtracted from the logits under this peak. It is never minus infinity.
  kir::Value shift(kir::Builder& b, kir::Value peak) const;
  /// `exp(x - shift)`: a weight or, of an earlier shift, what rescales the sums and the total.
  kir::Value exponential(kir::Builder& b, kir::Value x, kir::Value shift) const;
  /// The product of the gates at a position, which is zero where that is masked.
  kir::Value gate(KernelWriter& writer, Evaluator& evaluator, const Position& at) const;

  /// The epilogue for some positions of the result in one row, or in one row for each lane. `row` counts through all
  /// the batches. Without a softmax, `state` is not read.
  void finish(KernelWriter& writer, Evaluator& evaluator, const Position& row, const RowState& state,
              std::span<const Position> positions, std::span<const kir::Value> sums) const;
  /// Stores the outputs that have one value for a row, if there are any. One thread does so, once for each row.
  void store_row(KernelWriter& writer, Evaluator& evaluator, const Position& row, const RowState& state) const;

 private:
  void join_heads_that_share_keys();
  void bind(KernelWriter& writer, Evaluator& evaluator, const RowState& state) const;

  const ir::Graph& graph_;
};

Schedule schedule_attention_pair(const Problem& problem, const Attention& attention, const Attention& rider);

}  // namespace ingot::codegen
