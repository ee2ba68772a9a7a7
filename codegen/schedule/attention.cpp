#include "codegen/schedule/attention.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace ingot::codegen {
namespace {

using ir::NodeId;
using ir::Op;
using kir::Value;

constexpr double infinity = std::numeric_limits<double>::infinity();

std::vector<NodeId> outputs_where(const ir::Graph& graph, const fusion::Attention& parts, bool is_of_rows) {
  std::vector<NodeId> outputs = graph.outputs;
  std::erase_if(outputs, [&](NodeId id) { return (std::ranges::count(parts.rows, id) > 0) != is_of_rows; });
  return outputs;
}

// A rider has those that read its product, and the first attention all the others.
std::vector<NodeId> results_of(const ir::Graph& graph, const std::vector<fusion::Attention>& found,
                               std::size_t number) {
  std::vector<NodeId> outputs = outputs_where(graph, found.front(), false);
  std::erase(outputs, found.front().kept);
  std::erase_if(outputs, [&](NodeId output) {
    ir::Indices indices;
    const std::vector<fusion::Access> read =
        fusion::reads(graph, indices, std::array{output}, indices.variable(graph[output].size()));
    const bool is_riders =
        found.size() > 1 && std::ranges::count(read, found.back().product, &fusion::Access::input) > 0;
    return is_riders != (number > 0);
  });
  return outputs;
}

// With no floor, a row of minus infinities is shifted by minus infinity, so all its exponentials are NaN. A kernel
// shifts by a finite number, since the row may yet rise, and has to make up for that at the end.
Value spoiled_if_hidden(kir::Builder& b, const ir::Graph& graph, const fusion::Softmax& softmax, Value peak, Value x) {
  const NodeId floor = softmax.floor;
  if (floor != ir::no_node && ir::to_double(graph[floor].bits, graph[floor].dtype) != -infinity) return x;
  const DType dtype = b.type(peak).dtype;
  return b.select(b.equal(peak, b.real(dtype, -infinity)), b.real(dtype, std::numeric_limits<double>::quiet_NaN()), x);
}

}  // namespace

Attention::Attention(const Problem& problem, const std::vector<fusion::Attention>& found, std::size_t number)
    : parts(found[number]),
      values(problem, parts.product, results_of(problem.graph(), found, number)),
      batches(values.batches),
      rows(values.rows),
      keys(values.depth),
      width(values.columns),
      sum_type(values.sum_type),
      masked(number == 0 ? parts.weights : parts.core),
      graph_(problem.graph()) {
  for (const NodeId score : parts.scores) scores.emplace_back(problem, score, std::vector{score});
  if (found.size() == 1) join_heads_that_share_keys();
}

// With few rows each, so that the keys are read once. The rows of an MLP are all one batch.
void Attention::join_heads_that_share_keys() {
  constexpr std::int64_t max_rows = 32, max_heads = 128;
  const auto try_join = [&](std::int64_t count) {
    const auto shares = [&](const Product& product) { return product.shares_right_factors(count); };
    if (!shares(values) || !std::ranges::all_of(scores, shares)) return false;
    values.join_batches(count);
    for (Product& score : scores) score.join_batches(count);
    batches = values.batches;
    rows = values.rows;
    return true;
  };
  if ((parts.is_chain && try_join(batches)) || rows > max_rows) return;
  for (std::int64_t count = std::min(batches, max_heads); count > 1; --count) {
    if (try_join(count)) return;
  }
}

std::string Attention::description() const {
  return fmt::format("{} of {} x {} rows over {} keys, {} wide, in {}",
                     has_softmax()      ? "attention"
                     : rider == nullptr ? "weighted sums"
                                        : "two weighted sums",
                     batches, rows, keys, width, ir::name(values.factor_type));
}

ir::Index Attention::score_index(ir::Indices& indices, ir::Index batch, ir::Index row, ir::Index key) const {
  return scores.front().result_index(indices, batch, row, key);
}

Value Attention::weigh(KernelWriter& writer, Evaluator& evaluator, const Position& at, const kir::Values& sums) const {
  bind_scores(writer.builder(), evaluator, sums);
  return writer.builder().cast(evaluator.evaluate(parts.weights, at), sum_type);
}

void Attention::bind_scores(kir::Builder& b, Evaluator& evaluator, const kir::Values& sums) const {
  for (std::size_t i = 0; i < scores.size(); ++i)
    evaluator.bind_row(parts.scores[i], parts.is_chain ? b.cast(sums[i], scores[i].result_type) : sums[i]);
  if (parts.is_chain) return;
  for (const NodeId id : parts.inner) evaluator.widen(id);
}

Value Attention::kept_at(KernelWriter& writer, Evaluator& evaluator, const Position& at) const {
  return writer.builder().cast(evaluator.evaluate(parts.kept, at), graph_[parts.kept].dtype);
}

Value Attention::nothing(kir::Builder& b) const { return b.real(sum_type, has_softmax() ? -infinity : 0); }

RowState Attention::first_state(kir::Builder& b) const { return {b.real(sum_type, -infinity), b.real(sum_type, 0)}; }

Value Attention::shift(kir::Builder& b, Value peak) const {
  const NodeId floor = parts.softmax.value().floor;
  const double lowest =
      sum_type == DType::F64 ? std::numeric_limits<double>::lowest() : std::numeric_limits<float>::lowest();
  const double given = floor == ir::no_node ? lowest : ir::to_double(graph_[floor].bits, graph_[floor].dtype);
  return b.apply(Op::Max, {peak, b.real(sum_type, std::max(given, lowest))});
}

Value Attention::exponential(kir::Builder& b, Value x, Value shift) const {
  return b.apply(Op::Exp, {b.sub(x, shift)}, ir::is_half(values.factor_type));
}

Value Attention::gate(KernelWriter& writer, Evaluator& evaluator, const Position& at) const {
  kir::Builder& b = writer.builder();
  Value product;
  for (const auto& [id, operand] : parts.softmax.value().gates) {
    Value factor = b.cast(evaluator.operand(graph_[id], operand, at), sum_type);
    if (graph_[id].op == Op::Div) factor = b.apply(Op::Div, {b.real(sum_type, 1), factor});
    product = product ? b.mul(product, factor) : factor;
  }
  return at.mask.finest() ? b.select(at.mask.finest(), product, b.real(sum_type, 0)) : product;
}

void Attention::bind(KernelWriter& writer, Evaluator& evaluator, const RowState& state) const {
  const fusion::Softmax& softmax = parts.softmax.value();
  evaluator.bind_row(softmax.peak, writer.builder().cast(state.peak, graph_[softmax.peak].dtype));
  if (softmax.total == ir::no_node) return;
  const Value total = spoiled_if_hidden(writer.builder(), graph_, softmax, state.peak, state.total);
  evaluator.bind_row(softmax.total, writer.builder().cast(total, graph_[softmax.total].dtype));
}

void Attention::finish(KernelWriter& writer, Evaluator& evaluator, const Position& row, const RowState& state,
                       std::span<const Position> positions, std::span<const Value> sums) const {
  kir::Builder& b = writer.builder();
  Value scale;
  if (parts.softmax) {
    bind(writer, evaluator, state);
    if (parts.softmax->scale != ir::no_node) scale = b.cast(evaluator.evaluate(parts.softmax->scale, row), sum_type);
    if (parts.softmax->divides) scale = b.apply(Op::Div, {b.real(sum_type, 1), scale});
    scale = spoiled_if_hidden(b, graph_, *parts.softmax, state.peak, scale ? scale : b.real(sum_type, 1));
  }
  std::vector<kir::Values> results;
  for (const Value sum : sums) results.push_back({scale ? b.mul(sum, scale) : sum});
  values.store(writer, evaluator, positions, results);
}

void Attention::store_row(KernelWriter& writer, Evaluator& evaluator, const Position& row,
                          const RowState& state) const {
  if (!parts.softmax) return;
  bind(writer, evaluator, state);
  evaluator.store(outputs_where(graph_, parts, true), std::array{row});
}

}  // namespace ingot::codegen
