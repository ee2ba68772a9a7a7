#include "fusion/attention_gradients.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "fusion/attention.hpp"
#include "fusion/products.hpp"
#include "fusion/simplify.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

Dims with_last_two_swapped(Dims values) {
  std::swap(values[-1], values[-2]);
  return values;
}

Dims transposing_order(int rank) {
  Dims order;
  while (std::ssize(order) < rank) order.push_back(std::ssize(order));
  return with_last_two_swapped(order);
}

bool is_transposition(const ir::Node& node) {
  return node.op == Op::Permute && node.permutation() == transposing_order(node.rank());
}

bool has_matrices_of(const ir::Node& node, const ir::Node& scores) {
  return node.size() == scores.size() && node.rank() > 1 && node.shape[-1] == scores.shape[-1] &&
         node.shape[-2] == scores.shape[-2];
}

/// What is to change.
struct Findings {
  std::set<NodeId> transpositions;                   ///< of scores, or of such a transposition
  std::map<NodeId, std::pair<NodeId, NodeId>> sums;  ///< each with its `g` and `result`
};

class Finder {
 public:
  Finder(const ir::Graph& graph, const std::vector<bool>& alone)
      : graph_(graph), alone_(alone), readers_(find_readers(graph)), from_product_(find_product_followers(graph)) {}

  /// Adds nothing unless all that is made from the scores can then be left unstored, but for their gradient.
  void follow(const Attention& attention, Findings& all) const {
    const ir::Node& scores = graph_[attention.scores.front()];
    const Softmax& softmax = attention.softmax.value();
    Findings found;
    std::set<NodeId> members{attention.scores.front()};
    for (const NodeId id : members) {
      // The kernel of the queries' gradient can store that of the scores, for a bias.
      const bool may_be_kept = !found.sums.empty() && id > found.sums.begin()->first && !alone_[id];
      if (members.size() > max_attention_members || (must_stay(id) && !may_be_kept)) return;
      for (const NodeId reader : readers_[id]) {
        if (reader == softmax.peak || reader == softmax.total || is_weighted_by(reader, id)) continue;
        if (keeps_elements(graph_[reader]) && has_matrices_of(graph_[reader], scores)) {
          members.insert(reader);
        } else if (is_transposed_for_products(reader)) {
          found.transpositions.insert(reader);
          for (const NodeId next : readers_[reader]) {
            if (is_transposition(graph_[next])) found.transpositions.insert(next);
          }
        } else if (const NodeId g = gradient_summed_by(reader, attention); g != ir::no_node) {
          found.sums[reader] = {g, attention.product};
        } else if (!may_be_kept || graph_[reader].op != Op::Sum) {
          return;
        }
      }
    }
    all.transpositions.merge(found.transpositions);
    all.sums.merge(found.sums);
  }

 private:
  bool must_stay(NodeId id) const { return alone_[id] || graph_.is_output(id); }

  bool is_weighted_by(NodeId product, NodeId weights) const {
    const ir::Node& node = graph_[product];
    return node.op == Op::Matmul && node.operand_ids[0] == weights && node.operand_ids[1] != weights &&
           node.shape[-1] <= max_head_width;
  }

  // A product's gradient transposes its left factor twice.
  bool is_transposed_for_products(NodeId id, bool may_repeat = true) const {
    return is_transposition(graph_[id]) && !must_stay(id) && std::ranges::all_of(readers_[id], [&](NodeId reader) {
             return is_weighted_by(reader, id) || (may_repeat && is_transposed_for_products(reader, false));
           });
  }

  bool are_the_same(const std::vector<Scaling>& some, const std::vector<Scaling>& others) const {
    return std::ranges::is_permutation(some, others, [&](const Scaling& a, const Scaling& b) {
      const ir::Node &one = graph_[a.node], &other = graph_[b.node];
      return one.op == other.op && one.shape == other.shape &&
             one.operand_ids[a.operand] == other.operand_ids[b.operand];
    });
  }

  /// The `g` of `sum(weights * (g @ transpose(v)))`, if a node is that. The weights' gates may be on either side.
  NodeId gradient_summed_by(NodeId id, const Attention& attention) const {
    const ir::Node &sum = graph_[id], &result = graph_[attention.product];
    const bool sums_rows = sum.op == Op::Sum && sum.bits == ir::Bits{1} << (sum.rank() - 1);
    if (!sums_rows || graph_[sum.operand_ids[0]].op != Op::Mul || id < attention.product) return ir::no_node;
    const ir::Node& terms = graph_[sum.operand_ids[0]];
    const Scaled gradient = behind_scalings(graph_, from_product_, terms.operand_ids[0]);
    auto [core, scalings] = behind_scalings(graph_, from_product_, terms.operand_ids[1]);
    scalings.insert(scalings.end(), gradient.scalings.begin(), gradient.scalings.end());
    const ir::Node& pairs = graph_[gradient.core];
    if (core != attention.core ||
        !are_the_same(scalings, behind_scalings(graph_, from_product_, result.operand_ids[0]).scalings) ||
        pairs.op != Op::Matmul || !has_matrices_of(pairs, terms) ||
        !has_matrices_of(graph_[result.operand_ids[0]], terms))
      return ir::no_node;
    const ir::Node& values = graph_[pairs.operand_ids[1]];
    const bool is_through_values = is_transposition(values) && values.operand_ids[0] == result.operand_ids[1];
    return is_through_values && graph_[pairs.operand_ids[0]].shape == result.shape ? pairs.operand_ids[0] : ir::no_node;
  }

  const ir::Graph& graph_;
  const std::vector<bool>& alone_;
  std::vector<std::vector<NodeId>> readers_;
  std::vector<bool> from_product_;
};

class Rewriter {
 public:
  Rewriter(const ir::Graph& graph, const Findings& findings)
      : old_(graph), findings_(findings), from_product_(find_product_followers(graph)) {}

  Rewritten run() {
    for (id_ = 0; id_ < old_.size(); ++id_) {
      ir::Node node = result_.with_new_operands(old_[id_]);
      NodeId same = ir::no_node;
      if (findings_.transpositions.contains(id_)) same = recomputed_transposed(old_[id_].operand_ids[0]);
      if (const auto sum = findings_.sums.find(id_); sum != findings_.sums.end())
        same = row_products(sum->second.first, sum->second.second);
      if (same != ir::no_node) {
        node.op = Op::Reshape;
        node.bits = 0;
        node.operand_ids[0] = same;
      }
      result_.renamed.push_back(add(node));
    }
    return std::move(result_).finish(old_);
  }

 private:
  NodeId add(const ir::Node& node) { return result_.add(node, id_); }

  NodeId add(ir::Primitive primitive, NodeId a, NodeId b = ir::no_node) {
    primitive.origin = old_[id_].origin;
    return add({primitive, {a, b, ir::no_node}});
  }

  NodeId row_products(NodeId g, NodeId result) {
    const DType dtype = old_[id_].dtype;
    const Shape& shape = old_[result].shape;
    const auto widened = [&](NodeId id) {
      const NodeId now = result_.renamed[id];
      return old_[id].dtype == dtype ? now : add({.op = Op::Cast, .dtype = dtype, .shape = shape}, now);
    };
    const NodeId left = widened(g), terms = add({.op = Op::Mul, .dtype = dtype, .shape = shape}, left, widened(result));
    if (shape[-1] == 1) return terms;
    const ir::Bits last = ir::Bits{1} << (shape.size() - 1);
    return add({.op = Op::Sum, .dtype = dtype, .bits = last, .shape = ir::with_extent(shape, -1, 1)}, terms);
  }

  NodeId viewed_transposed(NodeId id) {
    const ir::Node& node = old_[id];
    if (node.rank() == 0) return result_.renamed[id];
    if (is_transposition(node)) return result_.renamed[node.operand_ids[0]];
    const Shape shape = node.rank() == 1 ? Shape{node.size(), 1} : with_last_two_swapped(node.shape);
    const Dims order = transposing_order(static_cast<int>(shape.size()));
    const bool moves = !moves_only_unit_axes(shape, order);
    const ir::Bits bits = moves ? ir::permutation_bits(order) : 0;
    return add({.op = moves ? Op::Permute : Op::Reshape, .dtype = node.dtype, .bits = bits, .shape = shape},
               result_.renamed[id]);
  }

  NodeId recomputed_transposed(NodeId id, std::size_t depth = 0) {
    if (const auto known = transposed_.find(id); known != transposed_.end()) return known->second;
    const bool regroups = old_[id].op == Op::Reshape && !has_matrices_of(old_[old_[id].operand_ids[0]], old_[id]);
    if (regroups || is_transposition(old_[id]) || depth > max_attention_members) return viewed_transposed(id);
    ir::Node node = old_[id];
    node.held = node.is_apart = false;
    node.shape = with_last_two_swapped(node.shape);
    for (int k = 0; k < node.arity(); ++k) {
      const NodeId operand = node.operand_ids[k];
      const bool is_score = node.op != Op::Matmul && from_product_[operand] && has_matrices_of(old_[operand], old_[id]);
      node.operand_ids[k] = is_score ? recomputed_transposed(operand, depth + 1) : viewed_transposed(operand);
    }
    if (node.op == Op::Matmul) std::swap(node.operand_ids[0], node.operand_ids[1]);
    return transposed_[id] = add(node);
  }

  const ir::Graph& old_;
  const Findings& findings_;
  std::vector<bool> from_product_;
  NodeId id_ = 0;  // the old node being rewritten
  std::map<NodeId, NodeId> transposed_;
  Rewritten result_;
};

}  // namespace

Rewritten recompute_scores(const ir::Graph& graph, const ir::Target& target, const std::vector<bool>& alone) {
  std::vector<Attention> attentions = target.has_warpgroups ? find_attentions(graph, alone) : std::vector<Attention>();
  std::erase_if(attentions, [&](const Attention& attention) {
    return !attention.softmax || attention.scores.size() > 1 ||
           !ir::is_half(graph[graph[attention.product].operand_ids[1]].dtype);
  });
  Findings findings;
  if (!attentions.empty()) {
    const Finder finder(graph, alone);
    for (const Attention& attention : attentions) finder.follow(attention, findings);
  }
  return Rewriter(graph, findings).run();
}

}  // namespace ingot::fusion
