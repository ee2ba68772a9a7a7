#include "fusion/recomputing.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "fusion/attention.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

// A second write costs time. It pays for a value this large, past which this many times its size is written unread.
constexpr std::int64_t min_bytes = 4 << 20, min_idle_sizes = 4;
// Keeps the search linear, and the kernel small.
constexpr std::size_t max_formula = 32, max_hosts = 4;

NodeId find_source(const Optimization& step, NodeId source) {
  const auto found = std::ranges::find(step.sources, source);
  return found == step.sources.end() ? ir::no_node : static_cast<NodeId>(found - step.sources.begin());
}

class Recomputer {
 public:
  Recomputer(const ir::Graph& graph, const ir::Target& target, const std::vector<bool>& alone, Plan& plan)
      : graph_(graph),
        target_(target),
        alone_(alone),
        steps_(plan.optimizations),
        causes_(plan.causes),
        readers_(graph.nodes.size()),
        follows_(steps_.size()),
        is_host_(steps_.size()) {
    std::iota(follows_.begin(), follows_.end(), 0);
    for (std::size_t place = 0; const Optimization& step : steps_) {
      for (NodeId id = 0; id < step.graph.size(); ++id) {
        if (step.graph[id].op == Op::Input) readers_[step.sources[id]].push_back(place);
      }
      written_before_.push_back(written_before_.back());
      for (const NodeId output : step.graph.outputs) written_before_.back() += step.graph[output].bytes();
      ++place;
    }
  }

  Recomputed run() {
    for (std::size_t place = 0; place < steps_.size(); ++place) {
      for (std::size_t i = 0; i < steps_[place].graph.outputs.size() && !is_host_[place]; ++i)
        consider(steps_[place].sources[steps_[place].graph.outputs[i]], causes_[place][i]);
    }
    return {std::move(originals_), order()};
  }

 private:
  void consider(NodeId value, Cause cause) {
    const ir::Node& node = graph_[value];
    if (!ir::is_scalar(node.op) || node.bytes() < min_bytes || node.held || alone_[value]) return;
    const std::vector<std::size_t>& readers = readers_[value];
    const auto last_early = std::ranges::adjacent_find(
        readers, [&](std::size_t a, std::size_t b) { return is_far_apart(a, b, node.bytes()); });
    if (last_early == readers.end() || graph_.is_output(value)) return;
    const std::span late(last_early + 1, readers.end());
    const std::vector<NodeId> formula = formula_of(value);
    const auto source =
        std::ranges::find_if(formula, [&](NodeId id) { return is_stored(id) && graph_[id].size() == node.size(); });
    if (source == formula.end() || *source == value) return;

    const std::vector<std::size_t>& hosts = readers_[*source];
    for (const std::size_t host : std::span(hosts).last(std::min(hosts.size(), max_hosts))) {
      const auto can_follow = [&](std::size_t reader) { return reader > host || can_be_put_off(reader, host); };
      if (!is_far_apart(*last_early, host, node.bytes()) || !can_write(host, formula) ||
          !std::ranges::all_of(late, can_follow))
        continue;
      return write_copy(formula, cause, host, late);
    }
  }

  bool is_stored(NodeId id) const { return !readers_[id].empty(); }
  bool is_far_apart(std::size_t earlier, std::size_t later, std::int64_t bytes) const {
    return written_before_[later] - written_before_[earlier + 1] >= min_idle_sizes * bytes;
  }

  /// The nodes from what is stored to the value, in order. None unless they are a few elementwise operations.
  std::vector<NodeId> formula_of(NodeId value) const {
    std::set<NodeId, std::greater<>> members{value};
    for (const NodeId id : members) {
      if (id != value && is_stored(id)) continue;
      const Op op = graph_[id].op;
      const bool is_simple = ir::is_scalar(op) || ir::is_constant(op) || op == Op::Reshape || op == Op::Broadcast;
      if (!is_simple || members.size() > max_formula) return {};
      members.insert(graph_[id].operands().begin(), graph_[id].operands().end());
    }
    return {members.rbegin(), members.rend()};
  }

  // It has to go through the value's elements in their order, and to need no further argument but the copy.
  bool can_write(std::size_t host, const std::vector<NodeId>& formula) const {
    const Optimization& step = steps_[host];
    const ir::Graph& graph = step.graph;
    const NodeId value = formula.back();
    const auto is_alike = [&](NodeId output) {
      if (step.domain && graph[output].size() == step.domain->rows())
        return step.domain->size() == graph_[value].size();
      return graph[output].size() == graph_[value].size() && ir::is_scalar(graph[output].op) &&
             !alone_[step.sources[output]];
    };
    const auto is_at_hand = [&](NodeId id) {
      return id == value ? find_source(step, id) == ir::no_node
                         : (!is_stored(id) && graph_[id].op != Op::Number) || find_source(step, id) != ir::no_node;
    };
    const auto buffers = std::ssize(graph.outputs) + std::ranges::count_if(graph.nodes, [](const ir::Node& node) {
                           return node.op == Op::Input || ir::checks_indices(node.op);
                         });
    const bool is_plain =
        step.anchor == ir::no_node || (graph[step.anchor].op == Op::Matmul && attentions_in(step).empty());
    const bool is_elementwise = is_plain && (!step.domain || reduces_products(step));
    return is_elementwise && !is_host_[host] && follows_[host] == host && buffers < target_.max_buffers &&
           std::ranges::all_of(graph.outputs, is_alike) && std::ranges::all_of(formula, is_at_hand);
  }

  bool can_be_put_off(std::size_t place, std::size_t until) const {
    const Optimization& step = steps_[place];
    return !is_host_[place] && std::ranges::all_of(step.graph.outputs, [&](NodeId output) {
      const std::vector<std::size_t>& readers = readers_[step.sources[output]];
      return readers.empty() || readers.front() > until;
    });
  }

  void write_copy(const std::vector<NodeId>& formula, Cause cause, std::size_t host,
                  std::span<const std::size_t> readers) {
    Optimization& step = steps_[host];
    for (const NodeId id : formula) {
      if (find_source(step, id) != ir::no_node) continue;
      ir::Node node = graph_[id];
      for (int k = 0; k < node.arity(); ++k) node.operand_ids[k] = find_source(step, node.operand_ids[k]);
      step.graph.add(node);
      step.sources.push_back(id);
    }
    const NodeId original = formula.back(), copy = graph_.size() + static_cast<NodeId>(originals_.size());
    originals_.push_back(original);
    step.graph.outputs.push_back(step.graph.size() - 1);
    step.sources.back() = copy;
    causes_[host].push_back(cause);
    is_host_[host] = true;
    for (const std::size_t reader : readers) {
      std::ranges::replace(steps_[reader].sources, original, copy);
      follows_[reader] = std::max(follows_[reader], host);
    }
  }

  std::vector<std::size_t> order() const {
    std::vector<std::size_t> places(steps_.size());
    std::iota(places.begin(), places.end(), 0);
    std::ranges::stable_sort(places, {},
                             [&](std::size_t place) { return std::pair(follows_[place], follows_[place] != place); });
    return places;
  }

  const ir::Graph& graph_;
  const ir::Target& target_;
  const std::vector<bool>& alone_;
  std::vector<Optimization>& steps_;
  std::vector<std::vector<Cause>>& causes_;
  std::vector<std::vector<std::size_t>> readers_;  // by value
  std::vector<std::int64_t> written_before_{0};    // bytes, by step
  std::vector<std::size_t> follows_;               // by step: itself, or the later one until which it is put off
  std::vector<bool> is_host_;
  std::vector<NodeId> originals_;
};

}  // namespace

Recomputed recompute_idle_values(const ir::Graph& graph, const ir::Target& target, const std::vector<bool>& alone,
                                 Plan& plan) {
  return Recomputer(graph, target, alone, plan).run();
}

}  // namespace ingot::fusion
