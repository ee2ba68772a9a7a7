#include "codegen/schedule/product.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "codegen/kir/matrices.hpp"
#include "ir/access.hpp"

namespace ingot::codegen {
namespace {

using ir::Index;
using ir::NodeId;
using ir::Op;

constexpr double no_stride = 1e30;

bool is_variable(const ir::Indices& indices, const ir::Term& term, Index variable) {
  const std::vector<ir::Term>& terms = indices.sum(variable).terms;
  return !terms.empty() && terms.front().atom == term.atom;
}

// How far an index moves, at the least, when a variable goes up by one. With `on_average`, quotients count too.
double least_step(const ir::Indices& indices, Index index, Index variable, bool on_average) {
  double finest = no_stride;
  for (const ir::Term& term : indices.sum(index).terms) {
    const ir::Atom& atom = indices.atom(term);
    const bool follows = atom.kind != ir::Atom::Kind::Variable && (atom.divisor == 1 || on_average);
    const double step = follows                                ? least_step(indices, atom.of, variable, on_average)
                        : is_variable(indices, term, variable) ? 1
                                                               : no_stride;
    if (step == no_stride) continue;
    finest =
        std::min(finest, step * static_cast<double>(std::abs(term.coefficient)) / static_cast<double>(atom.divisor));
  }
  return finest;
}

// Packed words are reached only through a quotient.
double finest_stride(const ir::Indices& indices, Index index, Index variable) {
  const double step = least_step(indices, index, variable, false);
  return step < no_stride ? step : least_step(indices, index, variable, true);
}

// An output that is Permutes and Reshapes of a base is turned if it is the base that is in step with the products.
NodeId base_of(const ir::Graph& graph, NodeId output) {
  const NodeId base = fusion::behind_turns(graph, output);
  ir::Indices indices;
  const Index at = indices.variable(graph[base].size());
  const auto is_in_step = [&](const fusion::Access& read) {
    return graph[read.input].op != Op::Matmul || read.index == at;
  };
  return std::ranges::all_of(fusion::reads(graph, indices, std::array{base}, at), is_in_step) ? base : output;
}

std::vector<NodeId> all_products(const ir::Graph& graph) {
  std::vector<NodeId> products;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::Matmul) products.push_back(id);
  }
  return products;
}

std::vector<NodeId> element_outputs(const fusion::Optimization& optimization) {
  const ir::Graph& graph = optimization.graph;
  std::vector<NodeId> outputs = graph.outputs;
  std::erase_if(outputs, [&](NodeId id) { return graph[id].size() != graph[optimization.anchor].size(); });
  return outputs;
}

}  // namespace

std::optional<Strided> as_strided(const ir::Graph& graph, ir::Indices& indices, const fusion::Access& access,
                                  Index start, Index outer, Index along_depth) {
  Strided result{access.input, graph[access.input].size()};
  for (const ir::Term& term : indices.sum(access.index).terms) {
    if (is_variable(indices, term, outer)) result.outer_stride = term.coefficient;
    if (is_variable(indices, term, along_depth)) result.depth_stride = term.coefficient;
  }
  const Index within = indices.multiply_add(along_depth, result.depth_stride, start);
  if (access.index != indices.multiply_add(outer, result.outer_stride, within)) return std::nullopt;
  result.start_multiple = indices.sum(start).constant;
  for (const ir::Term& term : indices.sum(start).terms)
    result.start_multiple = std::gcd(result.start_multiple, term.coefficient);
  return result;
}

Product::Product(const Problem& problem)
    : Product(problem, all_products(problem.graph()), element_outputs(problem.optimization), true) {
  if (reduces_products(problem.optimization)) reductions = order_passes(problem.optimization, true).passes.at(0);
}

Product::Product(const Problem& problem, NodeId product, std::vector<NodeId> outputs)
    : Product(problem, {product}, std::move(outputs), false) {}

Product::Product(const Problem& problem, const std::vector<NodeId>& products, std::vector<NodeId> outputs,
                 bool may_fold)
    : graph_(problem.graph()), outputs_(std::move(outputs)) {
  const ir::Node& anchor = graph_[products.back()];
  const ir::Node& left_node = graph_[anchor.operand_ids[0]];
  depth = left_node.shape[-1];
  columns = anchor.shape[-1];
  const bool is_batched = !may_fold || graph_[anchor.operand_ids[1]].size() > depth * columns;
  rows = is_batched ? anchor.shape[-2] : anchor.size() / columns;
  batches = anchor.size() / (rows * columns);
  factor_type = left_node.dtype;
  sum_type = kir::sum_type(factor_type);
  result_type = anchor.dtype;
  allows_tf32 = anchor.approximate && factor_type == DType::F32;

  left = describe(products.back(), true);
  for (const NodeId product : products) rights.push_back(describe(product, false));
  for (const NodeId output : outputs_) bases_.push_back(base_of(graph_, output));
  if (outputs_.empty()) return;

  ir::Indices indices;
  const Index row = indices.variable(rows), column = indices.variable(columns);
  const Index at = result_index(indices, indices.variable(batches), row, column);
  const NodeId last = outputs_.back();
  const Index written = last == bases_.back() ? at : fusion::turned_index(graph_, indices, last, at);
  is_stored_turned = finest_stride(indices, written, row) < finest_stride(indices, written, column);
}

// The largest input behind a factor says which way it runs.
Factor Product::describe(NodeId product, bool is_left) const {
  Factor factor{graph_[product].operand_ids[is_left ? 0 : 1], product, is_left, false, is_left ? rows : columns};
  ir::Indices indices;
  const Index outer = indices.variable(factor.outer), along_depth = indices.variable(depth);
  const Index at = factor_index(indices, factor, indices.variable(batches), outer, along_depth);
  std::int64_t largest = 0;
  for (const auto& [input, index] : fusion::accesses(graph_, indices, std::array{factor.node}, at)) {
    if (graph_[input].size() <= largest) continue;
    largest = graph_[input].size();
    factor.is_turned = finest_stride(indices, index, outer) < finest_stride(indices, index, along_depth);
  }
  return factor;
}

std::vector<NodeId> Product::roots() const {
  std::vector<NodeId> all = bases_;
  for (const NodeId id : reductions.reductions) all.push_back(graph_[id].operand_ids[0]);
  return all;
}

std::string Product::description() const {
  const auto times = [](std::int64_t count) { return count == 1 ? "" : fmt::format("{} x ", count); };
  return times(batches) + ir::to_string(factor_type, {rows, depth}) + " @ " + times(siblings()) +
         ir::to_string({depth, columns});
}

bool Product::shares_right_factors(std::int64_t count) const {
  if (batches % count != 0 || graph_[left.node].size() != batches * rows * depth) return false;
  ir::Indices indices;
  const Index within = indices.variable(count);
  const Index batch = indices.multiply_add(indices.variable(batches / count), count, within);
  return std::ranges::all_of(rights, [&](const Factor& right) {
    const Index at = factor_index(indices, right, batch, indices.variable(columns), indices.variable(depth));
    const Index behind = ir::behind_views(indices, graph_, {right.node, at}).at;
    return indices.substitute(behind, within, indices.constant(0)) == behind;
  });
}

void Product::join_batches(std::int64_t count) {
  joined_ *= count;
  batches /= count;
  left.outer = rows *= count;
}

Index Product::factor_index(ir::Indices& indices, const Factor& factor, Index batch, Index outer,
                            Index along_depth) const {
  const Index first = indices.multiply_add(batch, joined_, indices.constant(0));
  const Index matrix = factor.is_left && joined_ > 1
                           ? batch
                           : ir::batch_index(indices, graph_, graph_[factor.product], factor.is_left ? 0 : 1, first);
  if (factor.is_left) return indices.multiply_add(indices.multiply_add(matrix, rows, outer), depth, along_depth);
  return indices.multiply_add(indices.multiply_add(matrix, depth, along_depth), columns, outer);
}

Index Product::result_index(ir::Indices& indices, Index batch, Index row, Index column) const {
  return indices.multiply_add(indices.multiply_add(batch, rows, row), columns, column);
}

std::optional<Strided> Product::strided(const Factor& factor) const {
  ir::Indices indices;
  const Index batch = indices.variable(batches), outer = indices.variable(factor.outer),
              along_depth = indices.variable(depth);
  const auto [input, at] =
      ir::behind_views(indices, graph_, {factor.node, factor_index(indices, factor, batch, outer, along_depth)});
  if (graph_[input].op != Op::Input) return std::nullopt;
  return as_strided(graph_, indices, {input, at}, start_index(indices, factor, batch), outer, along_depth);
}

Index Product::start_index(ir::Indices& indices, const Factor& factor, Index batch) const {
  const Index zero = indices.constant(0);
  return ir::behind_views(indices, graph_, {factor.node, factor_index(indices, factor, batch, zero, zero)}).at;
}

// The evaluator reuses what has the same index later, and the rest is dropped as unused. A gather would not be dropped.
void Product::hoist(KernelWriter& writer, Evaluator& evaluator, const Position& at) const {
  if (rows == 1 || std::ranges::any_of(graph_.nodes, ir::checks_indices, &ir::Node::op)) return;
  for (const Factor& right : rights) evaluator.bind_row(right.product, writer.builder().constant(result_type, 0));
  for (const NodeId root : roots()) evaluator.evaluate(root, at);
}

void Product::bind(KernelWriter& writer, Evaluator& evaluator, const kir::Values& sums) const {
  for (auto sum = sums.begin(); const Factor& right : rights)
    evaluator.bind_row(right.product, writer.builder().cast(*sum++, result_type));
}

void Product::store(KernelWriter& writer, Evaluator& evaluator, std::span<const Position> positions,
                    std::span<const kir::Values> sums) const {
  kir::Values results;
  for (std::size_t i = 0; i < positions.size(); ++i) {
    bind(writer, evaluator, sums[i]);
    for (const NodeId base : bases_) results.push_back(evaluator.evaluate(base, positions[i]));
  }
  auto result = results.begin();
  for (const Position& at : positions) {
    for (std::size_t i = 0; const NodeId output : outputs_) {
      const Index index =
          output == bases_[i++] ? at.index : fusion::turned_index(graph_, writer.indices(), output, at.index);
      writer.store(writer.buffer(output), {index, at.mask}, *result++);
    }
  }
}

}  // namespace ingot::codegen
