#include "fusion/slices.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "fusion/attention.hpp"
#include "fusion/products.hpp"
#include "ir/unpacking.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

struct Split {
  std::vector<NodeId> chain;   ///< the product, and then each node that alone reads the one before
  std::vector<NodeId> slices;  ///< of the chain's last node, from left to right
};
using Splits = std::map<NodeId, Split>;  // by product

class Finder {
 public:
  Finder(const ir::Graph& graph, const std::vector<bool>& alone)
      : graph_(graph), alone_(alone), readers_(find_readers(graph)) {}

  Splits find() const {
    Splits splits;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].op != Op::Matmul) continue;
      if (Split split = follow(id); is_cut_evenly(split)) splits.emplace(id, std::move(split));
    }
    if (splits.empty()) return splits;
    // These have kernels of their own, which take the right operand whole.
    for (const Attention& attention : find_attentions(graph_, alone_)) splits.erase(attention.product);
    const std::vector<bool> unpacks = ir::find_unpacking_steps(graph_), meets = find_meetings(splits);
    std::erase_if(splits, [&](const auto& entry) {
      return !meets[entry.first] || unpacks[behind_views(graph_[entry.first].operand_ids[1])];
    });
    return splits;
  }

 private:
  NodeId behind_views(NodeId id) const {
    while (ir::is_view(graph_[id].op)) id = graph_[id].operand_ids[0];
    return id;
  }

  Split follow(NodeId product) const {
    Split split{{product}, readers_[product]};
    while (split.slices.size() == 1 && keeps_columns(graph_[split.slices[0]], graph_[product])) {
      split.slices = readers_[split.chain.emplace_back(split.slices[0])];
    }
    std::ranges::sort(split.slices, {}, [&](NodeId id) { return graph_[id].start; });
    return split;
  }

  static bool keeps_columns(const ir::Node& node, const ir::Node& product) {
    return keeps_elements(node) && node.size() == product.size() && node.rank() > 0 &&
           node.shape[-1] == product.shape[-1];
  }

  bool is_cut_evenly(const Split& split) const {
    const std::int64_t count = std::ssize(split.slices), columns = graph_[split.chain[0]].shape[-1];
    if (count < 2 || count > max_siblings || columns % count != 0) return false;
    for (std::int64_t part = 0; const NodeId id : split.slices) {
      const ir::Node& node = graph_[id];
      if (node.op != Op::Slice || node.axis != node.rank() - 1 || node.step != 1) return false;
      if (node.shape[-1] != columns / count || node.start != part++ * node.shape[-1]) return false;
    }
    const auto must_stay = [&](NodeId id) { return alone_[id] || graph_.is_output(id); };
    return std::ranges::none_of(split.chain, must_stay) && std::ranges::none_of(split.slices, must_stay);
  }

  /// By product: whether some node reads all its slices at its own element, and no later product, which would take
  /// that node's kernel.
  std::vector<bool> find_meetings(const Splits& splits) const {
    struct Reach {
      NodeId product = ir::no_node;
      unsigned slices = 0;  // a bit for each
    };
    std::vector<Reach> reaches(graph_.nodes.size());
    for (const auto& [product, split] : splits) {
      for (unsigned place = 0; const NodeId slice : split.slices) reaches[slice] = {product, 1U << place++};
    }
    std::vector<bool> meets(graph_.nodes.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      Reach& reach = reaches[id];
      if (graph_[id].op == Op::Matmul) reach.product = id;
      if (!keeps_elements(graph_[id]) || (readers_[id].empty() && !graph_.is_output(id))) continue;
      for (const NodeId operand : graph_[id].operands()) {
        const Reach& its = reaches[operand];
        if (graph_[operand].size() != graph_[id].size() || its.product < reach.product) continue;
        reach = {its.product, its.slices | (its.product == reach.product ? reach.slices : 0)};
      }
      if (reach.slices != 0 && reach.slices + 1 == 1U << splits.at(reach.product).slices.size())
        meets[reach.product] = true;
    }
    return meets;
  }

  const ir::Graph& graph_;
  const std::vector<bool>& alone_;
  std::vector<std::vector<NodeId>> readers_;
};

/// The whole values stay in the graph, unread, since a handle may hold them.
class Splitter {
 public:
  Splitter(const Rewritten& given, const Splits& splits) : given_(given), old_(given.graph) {
    for (const Split& split : splits | std::views::values) {
      for (const NodeId id : split.chain) parts_[id].resize(split.slices.size());
      for (std::size_t place = 0; const NodeId id : split.slices) places_[id] = place++;
    }
  }

  Rewritten run() {
    for (id_ = 0; id_ < old_.size(); ++id_) {
      result_.renamed.push_back(add(whole(old_[id_])));
      if (const auto found = parts_.find(id_); found != parts_.end()) add_parts(found->second);
    }
    return std::move(result_).finish(given_);
  }

 private:
  NodeId add(const ir::Node& node) { return result_.add(node, id_); }

  ir::Node whole(const ir::Node& node) const {
    if (const auto place = places_.find(id_); place != places_.end()) {
      const NodeId part = parts_.at(node.operand_ids[0])[place->second];
      return {{.op = Op::Reshape, .dtype = node.dtype, .shape = node.shape, .origin = node.origin},
              {part, ir::no_node, ir::no_node},
              node.held};
    }
    return result_.with_new_operands(node);
  }

  void add_parts(std::vector<NodeId>& parts) {
    for (std::size_t place = 0; place < parts.size(); ++place) {
      ir::Node node = old_[id_];
      node.held = false;
      node.shape[-1] /= std::ssize(parts);
      for (int k = 0; k < node.arity(); ++k) {
        const NodeId operand = node.operand_ids[k];
        const bool is_shared = node.op == Op::Matmul && k == 0;
        node.operand_ids[k] = is_shared ? result_.renamed[operand] : part_of(operand, place, node.shape[-1]);
      }
      parts[place] = add(node);
    }
  }

  NodeId part_of(NodeId id, std::size_t place, std::int64_t width) {
    if (const auto found = parts_.find(id); found != parts_.end()) return found->second[place];
    const ir::Node& node = old_[id];
    if (node.rank() == 0 || node.shape[-1] == 1) return result_.renamed[id];
    return add({{.op = Op::Slice,
                 .dtype = node.dtype,
                 .axis = static_cast<std::uint8_t>(node.rank() - 1),
                 .start = static_cast<std::int64_t>(place) * width,
                 .step = 1,
                 .shape = ir::with_extent(node.shape, node.rank() - 1, width),
                 .origin = old_[id_].origin},
                {result_.renamed[id], ir::no_node, ir::no_node}});
  }

  const Rewritten& given_;
  const ir::Graph& old_;
  std::map<NodeId, std::vector<NodeId>> parts_;  // of each node of a chain
  std::map<NodeId, std::size_t> places_;         // of each slice
  NodeId id_ = 0;                                // the old node being rewritten
  Rewritten result_;
};

}  // namespace

Rewritten split_products(Rewritten given, const std::vector<bool>& alone) {
  const Splits splits = Finder(given.graph, given.for_new_nodes(alone)).find();
  return splits.empty() ? std::move(given) : Splitter(given, splits).run();
}

}  // namespace ingot::fusion
