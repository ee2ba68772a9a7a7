#include "fusion/attention.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <set>

#include "fusion/products.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

constexpr std::size_t max_scores = 2, max_scalings = 4;

// The kernel computes in its factors' types, which 8-bit floats are not for.
bool is_wide_float(DType dtype) { return ir::is_float(dtype) && !ir::is_fp8(dtype); }

/// Whether a node is zero wherever this operand is.
bool is_factor(const ir::Graph& graph, const ir::Node& node, int operand) {
  if (node.op != Op::Select || operand == 0) return node.op == Op::Mul || (node.op == Op::Div && operand == 0);
  const ir::Node& otherwise = graph[node.operand_ids[3 - operand]];
  return otherwise.op == Op::Literal && otherwise.bits == 0;
}

class Finder {
 public:
  explicit Finder(const ir::Graph& graph) : graph_(graph), from_product_(find_product_followers(graph)) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      const ir::Node& node = graph[id];
      if (node.op == Op::Sum && reduces_last_axis(node)) totals_.emplace(plain(node.operand_ids[0]), id);
      if (node.op == Op::Add && graph[node.operand_ids[1]].op == Op::Log) log_totals_.emplace(node.operand_ids[0], id);
    }
  }

  std::optional<Attention> match(NodeId id) const {
    const ir::Node& product = graph_[id];
    if (product.op != Op::Matmul || !from_product_[product.operand_ids[0]]) return std::nullopt;
    const ir::Node& left = graph_[product.operand_ids[0]];
    if (product.shape[-1] > max_head_width || left.size() / left.shape[-1] != product.size() / product.shape[-1])
      return std::nullopt;

    const Scaled scaled = behind_scalings(graph_, from_product_, product.operand_ids[0]);
    Attention found;
    found.product = id;
    found.weights = product.operand_ids[0];
    found.core = scaled.core;
    match_softmax(found, scaled.scalings, left.shape[-1]);
    const NodeId total = found.softmax ? found.softmax->total : ir::no_node;
    if (!collect_inner(found, total) || (found.softmax && !collect_rows(found))) return std::nullopt;
    found.is_chain = !found.softmax && !has_shifted_exponential(found);
    const auto suits = [&](NodeId score) { return is_score_for(graph_[score], left); };
    return found.scores.size() <= max_scores && std::ranges::all_of(found.scores, suits) ? std::optional(found)
                                                                                         : std::nullopt;
  }

 private:
  static bool reduces_last_axis(const ir::Node& node) { return node.bits == ir::Bits{1} << (node.rank() - 1); }

  NodeId plain(NodeId id) const { return behind_casts(graph_, id); }

  bool is_score_for(const ir::Node& score, const ir::Node& weights) const {
    const ir::Node& queries = graph_[score.operand_ids[0]];
    return is_wide_float(queries.dtype) && is_wide_float(weights.dtype) &&
           (queries.dtype == DType::F64) == (weights.dtype == DType::F64) && queries.shape[-1] <= max_head_width &&
           score.shape[-1] == weights.shape[-1] && score.shape[-2] == weights.shape[-2];
  }

  // Whether an operand has one value for each run of `keys` elements of its consumer.
  bool is_per_row(const ir::Node& consumer, int operand, std::int64_t keys) const {
    const ir::Node& node = graph_[consumer.operand_ids[operand]];
    return consumer.rank() > 0 && consumer.shape[-1] == keys && node.size() * keys == consumer.size() &&
           (node.rank() == 0 || node.shape[-1] == 1);
  }

  void match_softmax(Attention& found, const std::vector<Scaling>& scalings, std::int64_t keys) const {
    Softmax softmax;
    for (const auto& [id, operand] : scalings | std::views::reverse) {
      if (softmax.scale == ir::no_node && is_per_row(graph_[id], operand, keys)) {
        softmax.scale = graph_[id].operand_ids[operand];
        softmax.divides = graph_[id].op == Op::Div;
      } else {
        softmax.gates.push_back({id, operand});
      }
    }
    const NodeId exponential = found.core;
    if (graph_[exponential].op != Op::Exp) return;
    const ir::Node& shifted = graph_[plain(graph_[exponential].operand_ids[0])];
    if (shifted.op != Op::Sub || !is_per_row(shifted, 1, keys)) return;

    softmax.peak = plain(shifted.operand_ids[1]);
    if (const ir::Node& raised = graph_[softmax.peak];
        raised.op == Op::Max && graph_[raised.operand_ids[1]].op == Op::Literal) {
      softmax.floor = raised.operand_ids[1];
      softmax.peak = plain(raised.operand_ids[0]);
    }
    const ir::Node& peak = graph_[softmax.peak];
    const NodeId logits = plain(shifted.operand_ids[0]);
    if (peak.op != Op::ReduceMax || !reduces_last_axis(peak) || plain(peak.operand_ids[0]) != logits ||
        !from_product_[logits])
      return;
    if (const auto total = totals_.find(exponential);
        total != totals_.end() && graph_[total->second].size() == peak.size())
      softmax.total = total->second;
    if (!has_independent_gates(softmax, graph_[logits].size())) return;
    found.weights = logits;
    found.softmax = softmax;
  }

  bool has_independent_gates(const Softmax& softmax, std::int64_t scores) const {
    std::set<NodeId, std::greater<>> behind;
    for (const auto& [id, operand] : softmax.gates) behind.insert(graph_[id].operand_ids[operand]);
    for (const NodeId id : behind) {
      const ir::Node& node = graph_[id];
      if (id == softmax.peak || id == softmax.total || (from_product_[id] && node.size() == scores)) return false;
      if (behind.size() > max_attention_members) return false;
      if (!ir::needs_schedule(node.op)) behind.insert(node.operands().begin(), node.operands().end());
    }
    return true;
  }

  bool collect_inner(Attention& found, NodeId total) const {
    const NodeId left = graph_[found.product].operand_ids[0];
    std::set<NodeId, std::greater<>> members{left};
    if (found.softmax) members.insert(graph_[found.softmax->peak].operand_ids[0]);
    if (total != ir::no_node) members.insert(graph_[total].operand_ids[0]);
    for (const NodeId id : members) {
      if (members.size() > max_attention_members) return false;
      found.inner.push_back(id);
      if (graph_[id].op == Op::Matmul) {
        found.scores.insert(found.scores.begin(), id);
        continue;
      }
      for (const NodeId operand : graph_[id].operands()) {
        if (from_product_[operand] && graph_[operand].size() == graph_[left].size()) members.insert(operand);
      }
    }
    return true;
  }

  // What lies between the two reductions and the elements that use them.
  bool collect_rows(Attention& found) const {
    const Softmax& softmax = found.softmax.value();
    const std::int64_t rows = graph_[softmax.peak].size();
    std::set<NodeId, std::greater<>> behind{softmax.peak};
    if (softmax.total != ir::no_node) behind.insert(softmax.total);
    for (const NodeId id : found.inner) {
      for (const NodeId operand : graph_[id].operands()) {
        if (id > found.weights && graph_[operand].size() == rows) behind.insert(operand);
      }
    }
    for (const NodeId id : behind) {
      if (behind.size() > max_attention_members) return false;
      for (const NodeId operand : graph_[id].operands()) {
        if (keeps_elements(graph_[id]) && id > softmax.peak && graph_[operand].size() == rows) behind.insert(operand);
      }
    }
    for (auto id = behind.rbegin(); id != behind.rend(); ++id) {
      const auto is_member = [&](NodeId operand) { return std::ranges::count(found.rows, operand) > 0; };
      if (*id == softmax.peak || *id == softmax.total ||
          (keeps_elements(graph_[*id]) && std::ranges::any_of(graph_[*id].operands(), is_member))) {
        found.rows.push_back(*id);
      }
    }
    add_log_total(found);
    return true;
  }

  // Only one that the walk meets after the product, when the attention has its kernel.
  void add_log_total(Attention& found) const {
    for (const NodeId shift : found.rows) {
      const auto sum = log_totals_.find(shift);
      if (sum == log_totals_.end() || sum->second > found.product) continue;
      const NodeId logarithm = graph_[sum->second].operand_ids[1];
      const auto is_member = [&](NodeId id) { return std::ranges::count(found.rows, id) > 0; };
      if (is_member(logarithm) || !is_member(graph_[logarithm].operand_ids[0]) ||
          graph_[sum->second].size() != graph_[shift].size())
        continue;
      found.log_total = sum->second;
      found.rows.insert(found.rows.end(), {logarithm, sum->second});
      return;
    }
  }

  // This tells a backward pass from two layers with an activation between them.
  bool has_shifted_exponential(const Attention& found) const {
    return std::ranges::any_of(found.inner, [&](NodeId id) {
      if (graph_[id].op != Op::Exp) return false;
      const ir::Node& shifted = graph_[plain(graph_[id].operand_ids[0])];
      return shifted.op == Op::Sub && !ir::is_constant(graph_[shifted.operand_ids[1]].op) &&
             graph_[shifted.operand_ids[1]].size() < shifted.size();
    });
  }

  const ir::Graph& graph_;
  std::vector<bool> from_product_;
  std::map<NodeId, NodeId> totals_;      // the sums over a last axis, by what they sum
  std::map<NodeId, NodeId> log_totals_;  // each `x + log(y)`, by x
};

}  // namespace

NodeId behind_casts(const ir::Graph& graph, NodeId id) {
  for (std::size_t steps = 0; steps < max_attention_members; ++steps) {
    const ir::Node& node = graph[id];
    const bool is_cast =
        node.op == Op::Cast && is_wide_float(node.dtype) && is_wide_float(graph[node.operand_ids[0]].dtype);
    if (!is_cast && node.op != Op::Reshape) break;
    id = node.operand_ids[0];
  }
  return id;
}

Scaled behind_scalings(const ir::Graph& graph, const std::vector<bool>& from_product, NodeId id) {
  Scaled scaled{behind_casts(graph, id), {}};
  while (scaled.scalings.size() < max_scalings) {
    const ir::Node& node = graph[scaled.core];
    if (node.op != Op::Mul && node.op != Op::Div) break;
    const auto is_score = [&](int k) {
      return from_product[node.operand_ids[k]] && graph[node.operand_ids[k]].size() == node.size();
    };
    const int other = is_score(0) ? 1 : 0;
    if (is_score(0) == is_score(1) || (node.op == Op::Div && other == 0)) break;
    scaled.scalings.push_back({scaled.core, other});
    scaled.core = behind_casts(graph, node.operand_ids[1 - other]);
  }
  return scaled;
}

std::vector<Attention> find_attentions_and_chains(const ir::Graph& graph, const std::vector<bool>& apart) {
  const Finder finder(graph);
  const auto is_apart = [&](NodeId id) { return apart[id]; };
  std::vector<Attention> all;
  for (NodeId id = 0; id < graph.size(); ++id) {
    std::optional<Attention> found = apart[id] ? std::nullopt : finder.match(id);
    if (found && std::ranges::none_of(found->inner, is_apart) && std::ranges::none_of(found->rows, is_apart))
      all.push_back(std::move(*found));
  }
  return all;
}

std::vector<Attention> find_attentions(const ir::Graph& graph, const std::vector<bool>& apart) {
  std::vector<Attention> found = find_attentions_and_chains(graph, apart);
  std::erase_if(found, std::mem_fn(&Attention::is_chain));
  return found;
}

bool can_ride_with(const ir::Graph& graph, const Attention& rider, const Attention& attention) {
  if (rider.softmax || attention.softmax || rider.scores.size() >= attention.scores.size()) return false;
  const ir::Node &one = graph[rider.product], &other = graph[attention.product];
  if (one.shape != other.shape || graph[one.operand_ids[1]].dtype != graph[other.operand_ids[1]].dtype) return false;
  std::set<NodeId, std::greater<>> factors{behind_casts(graph, attention.weights)};
  for (const NodeId id : factors) {
    if (std::ranges::count(attention.inner, id) == 0) continue;
    for (int k = 0; k < graph[id].arity(); ++k) {
      if (is_factor(graph, graph[id], k)) factors.insert(behind_casts(graph, graph[id].operand_ids[k]));
    }
  }
  return factors.contains(rider.core);
}

std::vector<Attention> attentions_in(const Optimization& optimization) {
  const ir::Graph& graph = optimization.graph;
  if (optimization.anchor == ir::no_node) return {};
  std::vector<Attention> found = find_attentions_and_chains(graph, std::vector<bool>(graph.nodes.size()));
  if (found.size() == 2 && can_ride_with(graph, found[0], found[1])) std::swap(found[0], found[1]);
  for (Attention& attention : found) {
    const auto kept = std::ranges::find_first_of(attention.inner, graph.outputs);
    if (kept != attention.inner.end()) attention.kept = *kept;
  }
  return found;
}

}  // namespace ingot::fusion
