#include "fusion/order.hpp"

#include <algorithm>
#include <set>

namespace ingot::fusion {
namespace {

using ir::NodeId;

// Less is not worth leaving the order that the user wrote, and reads in `explain`.
constexpr std::int64_t min_gain_bytes = 1 << 20;

class Orderer {
 public:
  Orderer(const ir::Graph& graph, std::span<const Optimization> steps)
      : graph_(graph), steps_(steps.size()), readers_(graph.nodes.size()), unread_(graph.nodes.size()) {
    for (std::size_t place = 0; place < steps.size(); ++place) {
      const Optimization& given = steps[place];
      Step& step = steps_[place];
      for (const NodeId output : given.graph.outputs) step.writes.push_back(given.sources[output]);
      for (NodeId id = 0; id < given.graph.size(); ++id) {
        if (given.graph[id].op != ir::Op::Input) continue;
        const NodeId value = step.reads.emplace_back(given.sources[id]);
        readers_[value].push_back(place);
        ++unread_[value];
        step.missing += graph[value].op == ir::Op::Input ? 0 : 1;
      }
    }
  }

  std::vector<std::size_t> order() {
    for (std::size_t place = 0; place < steps_.size(); ++place) {
      if (!steps_[place].has_run) urgent_.insert(place);
      while (!urgent_.empty()) run(urgent_.extract(urgent_.begin()).value());
    }
    return std::move(order_);
  }

 private:
  struct Step {
    std::vector<NodeId> reads, writes;
    int missing = 0;  ///< of its reads, those that are yet to be written
    bool has_run = false;
  };

  void run(std::size_t place) {
    Step& step = steps_[place];
    step.has_run = true;
    order_.push_back(place);
    for (const NodeId value : step.reads) {
      if (--unread_[value] != 1) continue;
      for (const std::size_t reader : readers_[value]) consider(reader);
    }
    for (const NodeId value : step.writes) {
      for (const std::size_t reader : readers_[value]) {
        --steps_[reader].missing;
        consider(reader);
      }
    }
  }

  void consider(std::size_t place) {
    const Step& step = steps_[place];
    if (step.has_run || step.missing > 0) return;
    std::int64_t gain = 0;
    for (const NodeId value : step.writes) gain -= graph_[value].bytes();
    for (const NodeId value : step.reads) {
      if (!can_die(value)) continue;
      if (unread_[value] == 1) {
        gain += graph_[value].bytes();
      } else if (readers_[value].back() == place && could_overwrite(step, value)) {
        return;  // It would lose its update in place.
      }
    }
    if (gain >= min_gain_bytes) urgent_.insert(place);
  }

  bool can_die(NodeId value) const {
    const ir::Node& node = graph_[value];
    if (node.op == ir::Op::Input) return node.disposable;
    return !node.held && !graph_.is_output(value);
  }

  bool could_overwrite(const Step& step, NodeId value) const {
    return std::ranges::any_of(step.writes,
                               [&](NodeId output) { return graph_[output].bytes() == graph_[value].bytes(); });
  }

  const ir::Graph& graph_;
  std::vector<Step> steps_;
  std::vector<std::vector<std::size_t>> readers_;  // by value
  std::vector<int> unread_;                        // by value: its readers that have not run
  std::set<std::size_t> urgent_;
  std::vector<std::size_t> order_;
};

}  // namespace

std::vector<std::size_t> order_to_free_memory(const ir::Graph& graph, std::span<const Optimization> steps) {
  return Orderer(graph, steps).order();
}

}  // namespace ingot::fusion
