#include "codegen/schedule/masks.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "codegen/kir/folds.hpp"
#include "codegen/schedule/ranges.hpp"
#include "ir/access.hpp"

namespace ingot::codegen {
namespace {

using ir::Index;
using ir::NodeId;
using ir::Op;
using kir::Value;

// Follows the weights back to the selections that mask them. Conditions are absent where they are false.
class MaskReader {
 public:
  MaskReader(KernelWriter& writer, const Attention& attention, const ScoreBlock& block)
      : writer_(writer),
        b_(writer.builder()),
        graph_(writer.problem().graph()),
        attention_(attention),
        ranges_(writer) {
    const auto last = [&](Value first, int count, std::int64_t extent, Role role) {
      const Value end = b_.add(first, count);
      return b_.add(writer.problem().divides(count, extent) ? end : b_.apply(Op::Min, {end, writer.size(extent, role)}),
                    -1);
    };
    const Index row =
        ranges_.variable(block.row, last(block.row, block.rows, attention.rows, Role::Rows), attention.rows);
    const Index key =
        ranges_.variable(block.key, last(block.key, block.keys, attention.keys, Role::Columns), attention.keys);
    at_ = attention.score_index(writer.indices(), writer.variable(block.batch, attention.batches), row, key);
  }

  Value is_hidden() {
    return is_all(attention_.masked, at_, attention_.has_softmax() ? Fill::MinusInfinity : Fill::Zero);
  }

  /// The selections that were met on the way, with the operand that each passes where it hides nothing, and whether all
  /// do.
  std::pair<std::map<NodeId, int>, Value> openness() {
    is_hidden();
    return {std::move(passed_), is_open_};
  }

 private:
  enum class Fill : std::uint8_t { MinusInfinity, Zero };

  Value either(Value a, Value b) { return a && b ? b_.apply(Op::Or, {a, b}) : a ? a : b; }
  Value all_of(Value a, Value b) { return a && b ? b_.both(a, b) : Value{}; }
  Index operand_at(const ir::Node& node, int operand, Index at) {
    return ir::operand_index(writer_.indices(), graph_, node, operand, at);
  }

  Value is_all(NodeId id, Index at, Fill fill) {
    const auto [known, is_new] = known_.try_emplace({id, at, fill});
    if (is_new) known->second = find_is_all(id, at, fill);
    return known->second;
  }

  // Scores are taken to be finite: masked values are ignored.
  Value find_is_all(NodeId id, Index at, Fill fill) {
    const ir::Node& node = graph_[id];
    if (!ir::is_float(node.dtype) || ir::is_fp8(node.dtype)) return {};
    if (ir::is_constant(node.op)) {
      const double wanted = fill == Fill::Zero ? 0 : -std::numeric_limits<double>::infinity();
      if (node.op == Op::Number) return b_.equal(writer_.number(id), b_.real(node.dtype, wanted));
      return ir::to_double(node.bits, node.dtype) == wanted ? b_.constant(DType::Bool, 1) : Value{};
    }
    const auto operand = [&](int number, Fill its) {
      return is_all(node.operand_ids[number], operand_at(node, number, at), its);
    };
    if (ir::is_view(node.op) || node.op == Op::Cast) return operand(0, fill);
    if (node.op == Op::Select) return is_all_selected(id, at, operand(1, fill), operand(2, fill));
    if (fill == Fill::Zero && node.op == Op::Exp) return operand(0, Fill::MinusInfinity);
    if (node.op == (fill == Fill::Zero ? Op::Mul : Op::Add)) {
      const Value first = operand(0, fill);
      return either(first, operand(1, fill));
    }
    if (fill == Fill::Zero) return node.op == Op::Div ? operand(0, fill) : Value{};
    if (node.op == Op::Sub) return operand(0, fill);
    if (node.op == Op::Fma) return operand(2, fill);
    const bool scales = (node.op == Op::Mul || node.op == Op::Div) && ir::is_constant(graph_[node.operand_ids[1]].op);
    if (!scales || !operand(0, fill)) return {};
    return all_of(operand(0, fill),
                  b_.less(b_.real(node.dtype, 0), Evaluator(writer_).evaluate(node.operand_ids[1], {at})));
  }

  Value is_all_selected(NodeId id, Index at, Value if_true, Value if_false) {
    const ir::Node& select = graph_[id];
    const NodeId condition = select.operand_ids[0];
    const std::optional<Truth> truth =
        if_true || if_false ? ranges_.truth(condition, operand_at(select, 0, at)) : std::nullopt;
    if (!truth) return {};
    // Of two numbers, as in an additive mask, the second is taken for the one that hides.
    const bool hides_if_true = !if_false || (ir::is_constant(behind_casts(select.operand_ids[1]).op) &&
                                             !ir::is_constant(behind_casts(select.operand_ids[2]).op));
    if (is_read_once(id)) {
      passed_.emplace(id, hides_if_true ? 2 : 1);
      is_open_ = b_.both(is_open_, hides_if_true ? truth->never : truth->always);
    }
    return either(either(all_of(truth->always, if_true), all_of(truth->never, if_false)), all_of(if_true, if_false));
  }

  // Then what holds where it was met holds wherever it is read.
  bool is_read_once(NodeId id) {
    std::vector<std::set<Index>> places(graph_.nodes.size());
    places[attention_.masked].insert(at_);
    for (NodeId reader = attention_.masked; reader > id; --reader) {
      const ir::Node& node = graph_[reader];
      for (const Index at : places[reader]) {
        for (int k = 0; k < node.arity() && !ir::needs_schedule(node.op); ++k)
          places[node.operand_ids[k]].insert(operand_at(node, k, at));
      }
    }
    return places[id].size() == 1;
  }

  const ir::Node& behind_casts(NodeId id) const {
    while (ir::is_view(graph_[id].op) || graph_[id].op == Op::Cast) id = graph_[id].operand_ids[0];
    return graph_[id];
  }

  KernelWriter& writer_;
  kir::Builder& b_;
  const ir::Graph& graph_;
  const Attention& attention_;
  Ranges ranges_;
  Index at_;
  std::map<std::tuple<NodeId, Index, Fill>, Value> known_;
  std::map<NodeId, int> passed_;
  Value is_open_;
};

}  // namespace

Value is_hidden(KernelWriter& writer, const Attention& attention, const ScoreBlock& block) {
  return attention.keeps_scores() ? Value{} : MaskReader(writer, attention, block).is_hidden();
}

std::pair<Value, Value> visible_blocks(KernelWriter& writer, const Attention& attention, ScoreBlock block,
                                       int threads) {
  kir::Builder& b = writer.builder();
  const Value zero = writer.integer(0), count = writer.own_size(ir::ceil_div(attention.keys, block.keys));
  block.key = zero;
  if (!is_hidden(writer, attention, block)) return {zero, count};
  const auto look_at = [&](Value number, const kir::Values& so_far) -> kir::Values {
    block.key = b.mul(number, block.keys);
    const Value hidden = is_hidden(writer, attention, block);
    return {b.select(hidden, so_far[0], b.apply(Op::Min, {so_far[0], number})),
            b.select(hidden, so_far[1], b.add(number, 1))};
  };
  const kir::Values found =
      b.loop(b.remainder(writer.thread_id(), threads), count, writer.integer(threads), {count, zero}, look_at);
  const Value first = kir::fold_threads(b, Op::Min, found[0], threads),
              end = kir::fold_threads(b, Op::Max, found[1], threads);
  return {b.apply(Op::Min, {first, end}), end};
}

BlockMasks::BlockMasks(KernelWriter& writer, const Attention& attention, const ScoreBlock& block)
    : careful(writer), carefree(writer) {
  kir::Builder& b = writer.builder();
  const auto [passed, is_open] = MaskReader(writer, attention, block).openness();
  const Value is_whole = writer.is_within(b.add(block.key, block.keys - 1), attention.keys, block.keys, Role::Columns);
  for (const auto& [select, operand] : passed) carefree.assume(select, operand);
  is_clear = b.both(is_open, is_whole);
  is_ragged = static_cast<bool>(is_whole);
}

kir::Values with_masks(KernelWriter& writer, const Attention& attention, const ScoreBlock& block,
                       const std::function<kir::Values(Evaluator&, bool)>& body) {
  BlockMasks masks(writer, attention, block);
  if (!masks.is_clear) return body(masks.careful, false);
  return writer.builder().choose(
      masks.is_clear, [&] { return body(masks.carefree, false); },
      [&] { return body(masks.careful, masks.is_ragged); });
}

}  // namespace ingot::codegen
