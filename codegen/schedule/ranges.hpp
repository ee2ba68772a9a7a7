// Interval arithmetic in a kernel: bounds on a fused expression while some of its index variables run through ranges.
#pragma once
#include <optional>

#include "codegen/schedule/evaluator.hpp"

namespace ingot::codegen {

/// Scalar conditions. Both are false where the bounds do not decide.
struct Truth {
  kir::Value always, never;
};

class Ranges {
 public:
  explicit Ranges(KernelWriter& writer)
      : writer_(writer), b_(writer.builder()), graph_(writer.problem().graph()), evaluator_(writer) {}

  /// An index below `extent` that takes every value from `first` to `last`.
  ir::Index variable(kir::Value first, kir::Value last, std::int64_t extent);
  /// Of a Bool node. None if it depends on the variables by way of memory, or of operations that keep no order.
  std::optional<Truth> truth(ir::NodeId id, ir::Index at);

 private:
  struct Range {
    kir::Value low, high;
    kir::Value is_sound;  ///< nothing wrapped around between the ends; absent if nothing can have
  };

  bool varies(ir::Index index) const;
  bool varies(const ir::Term& term) const;
  std::optional<Truth> compare(const ir::Node& node, ir::Index at);
  std::optional<Truth> connect(const ir::Node& node, ir::Index at);
  std::optional<Truth> is_nonzero(const ir::Node& cast, ir::Index at);
  std::optional<Truth> operand_truth(const ir::Node& node, int operand, ir::Index at);
  std::optional<Range> range(ir::NodeId id, ir::Index at);
  std::optional<Range> operand_range(const ir::Node& node, int operand, ir::Index at);
  std::optional<Range> select(const ir::Node& node, ir::Index at);
  std::optional<Range> index_range(ir::Index at);
  std::optional<Range> apply(const ir::Node& node, const Range& a, const Range& b);

  KernelWriter& writer_;
  kir::Builder& b_;
  const ir::Graph& graph_;
  Evaluator evaluator_;
  std::map<std::int32_t, kir::Value> spans_;  // by atom: the last value less the first
  int budget_ = 256;                          // of nodes to visit, since shared ones are visited once for each path
};

}  // namespace ingot::codegen
