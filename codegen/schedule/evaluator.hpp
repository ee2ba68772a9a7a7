// Evaluates a fused expression at an index. This is what gives every schedule its prologues and epilogues.
#pragma once
#include <map>
#include <set>
#include <span>

#include "codegen/schedule/writer.hpp"

namespace ingot::codegen {

struct CheckedIndex {
  kir::Value wrapped, is_inside;
};
/// Wraps a negative index of a gather or an update. One that is still out of range raises that node's flag.
CheckedIndex check_index(KernelWriter& writer, ir::NodeId id, kir::Value given, std::int64_t extent, const Mask& mask);

class Evaluator {
 public:
  explicit Evaluator(KernelWriter& writer) : writer_(writer), graph_(writer.problem().graph()) {}

  /// A node's elements at a position: a vector, or a scalar where all lanes agree. What was evaluated at a position is
  /// reused while it is visible, which is how a row stays in registers.
  kir::Value evaluate(ir::NodeId id, const Position& at);
  /// Those of an operand that a node reads there.
  kir::Value operand(const ir::Node& node, int number, const Position& at);

  /// Supplies a node's elements at one position, say from a tile in workgroup memory.
  void bind(ir::NodeId id, const Position& at, kir::Value value) { known_[key(id, at)] = value; }
  /// Supplies a reduction's result for the current row, which is the only row that anything asks of it. Or an
  /// anchor's for the current position, likewise.
  void bind_row(ir::NodeId reduction, kir::Value value) { rows_[reduction] = value; }

  /// Has a scalar operation compute in F32 where it would in a half type, to the accuracy of that, and not round.
  void widen(ir::NodeId id) { widened_.insert(id); }
  /// Takes a Select to choose this operand everywhere.
  void assume(ir::NodeId select, int operand) { chosen_[select] = operand; }
  /// For many single elements that lie close together: each load takes the whole vector around its element, and a
  /// concat takes no branch, so that they all find what the others have loaded.
  void share_loads() { shares_loads_ = true; }

  /// Evaluates the outputs at all the positions, and only then stores them.
  void store(std::span<const ir::NodeId> outputs, std::span<const Position> positions);

 private:
  using Key = std::array<std::int32_t, 4>;
  static Key key(ir::NodeId id, const Position& at) { return {id, at.index.id, at.mask.any.id, at.mask.lanes.id}; }

  kir::Value compute(ir::NodeId id, const Position& at);
  kir::Value shared_load(ir::NodeId input, const Position& at);
  kir::Value scalar(ir::NodeId id, const Position& at);
  kir::Value concat(const ir::Node& node, const Position& at);
  kir::Value part_of_run(const ir::Node& concat, int number, const Position& at, ir::Index along);
  kir::Value gather(ir::NodeId id, const Position& at);

  KernelWriter& writer_;
  const ir::Graph& graph_;
  std::map<Key, kir::Value> known_;
  std::map<Key, kir::Value> vectors_;  // of shared loads, by their first element
  std::map<ir::NodeId, kir::Value> rows_;
  std::map<ir::NodeId, int> chosen_;
  std::set<ir::NodeId> widened_;
  bool shares_loads_ = false;
};

}  // namespace ingot::codegen
