// An optimization that a Matmul anchors, as all its schedules see it.
#pragma once
#include <optional>

#include "codegen/schedule/evaluator.hpp"
#include "fusion/passes.hpp"
#include "ir/access.hpp"

namespace ingot::codegen {

/// An operand of the products. Its *outer* axis is the rows of a left one, and the columns of a right one.
struct Factor {
  ir::NodeId node = ir::no_node;
  ir::NodeId product = ir::no_node;
  bool is_left = false;
  bool is_turned = false;  ///< in memory it runs along its outer axis, and not along the depth
  std::int64_t outer = 0;
};

/// A factor that is only views of an Input, with one stride for each of its two axes. That of a unit axis is 0.
struct Strided {
  ir::NodeId input = ir::no_node;
  std::int64_t input_size = 0;
  std::int64_t outer_stride = 0, depth_stride = 0;
  std::int64_t start_multiple = 0;  ///< what divides the start of each matrix; 0 if they all start at 0
};

/// An access as that, if it is `start` plus multiples of two variables.
std::optional<Strided> as_strided(const ir::Graph& graph, ir::Indices& indices, const fusion::Access& access,
                                  ir::Index start, ir::Index outer, ir::Index along_depth);

/// `batches` times [rows, depth] @ [depth, columns], for each right factor. If those have no batches of their own, all
/// of the left factor's are rows.
class Product {
 public:
  explicit Product(const Problem& problem);
  /// One Matmul among others, with its batches as they are, and the outputs that its epilogue stores.
  Product(const Problem& problem, ir::NodeId product, std::vector<ir::NodeId> outputs);

  std::int64_t batches = 1, rows = 1, columns = 1, depth = 1;
  DType factor_type = DType::F32, sum_type = DType::F32, result_type = DType::F32;
  bool allows_tf32 = false;
  bool is_stored_turned = false;  ///< the last output runs down the columns in memory
  Factor left;
  std::vector<Factor> rights;
  fusion::Pass reductions;  ///< of the results

  bool is_reduced() const { return !reductions.reductions.empty(); }
  /// Those that have an element for each result.
  const std::vector<ir::NodeId>& outputs() const { return outputs_; }
  /// What the epilogue computes at each result: those outputs, and what is reduced.
  std::vector<ir::NodeId> roots() const;
  std::int64_t size() const { return batches * rows * columns; }
  int siblings() const { return static_cast<int>(rights.size()); }
  std::string description() const;  ///< "4 x bf16[128, 64] @ 2 x [64, 256]"

  /// Whether each run of this many batches has a left factor for each, and the same right ones for all.
  bool shares_right_factors(std::int64_t count) const;
  /// Makes such a run one batch.
  void join_batches(std::int64_t count);

  ir::Index factor_index(ir::Indices& indices, const Factor& factor, ir::Index batch, ir::Index outer,
                         ir::Index along_depth) const;
  ir::Index result_index(ir::Indices& indices, ir::Index batch, ir::Index row, ir::Index column) const;

  std::optional<Strided> strided(const Factor& factor) const;
  /// Where a matrix of a strided factor starts in its Input.
  ir::Index start_index(ir::Indices& indices, const Factor& factor, ir::Index batch) const;

  /// Makes these sums, one for each sibling, the products' values wherever they are evaluated next.
  void bind(KernelWriter& writer, Evaluator& evaluator, const kir::Values& sums) const;
  /// Computes ahead what the epilogue has in common along a row or a column, given any position there.
  void hoist(KernelWriter& writer, Evaluator& evaluator, const Position& at) const;
  /// The epilogue: computes all outputs at these positions of the result, and then stores them. `sums` has for each
  /// position a value for each sibling, of the sum's type or the result's. The first position is the lowest.
  void store(KernelWriter& writer, Evaluator& evaluator, std::span<const Position> positions,
             std::span<const kir::Values> sums) const;

 private:
  Product(const Problem& problem, const std::vector<ir::NodeId>& products, std::vector<ir::NodeId> outputs,
          bool may_fold);
  Factor describe(ir::NodeId product, bool is_left) const;

  const ir::Graph& graph_;
  std::int64_t joined_ = 1;
  std::vector<ir::NodeId> outputs_;
  std::vector<ir::NodeId> bases_;  // what is evaluated for each output: itself, unless it is turned
};

/// Narrow integers wrap just as well at the end, and nothing has quicker arithmetic for them.
inline DType working_type(const Product& product) {
  return ir::size_of(product.sum_type) < 4 ? DType::I32 : product.sum_type;
}

}  // namespace ingot::codegen
