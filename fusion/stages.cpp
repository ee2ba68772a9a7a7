#include "fusion/stages.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "fusion/subgraph.hpp"
#include "ir/calls.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;
using ir::Op;

bool is_given(Op op) { return op == Op::Input || op == Op::Result; }

class Cutter {
 public:
  explicit Cutter(const ir::Graph& graph) : graph_(graph), first_need_(graph.nodes.size(), never) {}

  std::vector<Stage> cut() {
    find_repeatable();
    find_first_needs();
    for (const NodeId output : graph_.outputs) store(output, graph_.size());
    std::vector<Stage> stages;
    // Backwards, since a stage stores what later ones read. A stage goes by its call's node.
    for (NodeId id = graph_.size(); id >= 0; --id) {
      if (id == graph_.size() || (graph_[id].op == Op::Call && first_need_[id] != never)) stages.push_back(stage(id));
    }
    std::ranges::reverse(stages);
    return stages;
  }

 private:
  static constexpr NodeId never = std::numeric_limits<NodeId>::max();

  // Each stage that needs a view, or an expression of ranges and constants, has its own.
  void find_repeatable() {
    std::vector<bool> reads_nothing;
    for (const ir::Node& node : graph_.nodes) {
      reads_nothing.push_back(node.op != Op::Input && !ir::needs_schedule(node.op) &&
                              std::ranges::all_of(node.operands(), [&](NodeId id) { return reads_nothing[id]; }));
      is_repeatable_.push_back(reads_nothing.back() || ir::is_view(node.op));
    }
  }

  void find_first_needs() {
    for (const NodeId output : graph_.outputs) first_need_[output] = graph_.size();
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      const ir::Node& node = graph_[id];
      if (node.op == Op::Call && (ir::is_effect(node) || first_need_[id] != never)) first_need_[id] = id;
      for (const NodeId operand : node.operands())
        first_need_[operand] = std::min(first_need_[operand], first_need_[id]);
    }
  }

  void store(NodeId id, NodeId needed_by) {
    if (!is_given(graph_[id].op)) stored_.emplace(is_repeatable_[id] ? needed_by : first_need_[id], id);
  }

  Stage stage(NodeId call) {
    Stage result;
    if (call < graph_.size()) {
      result.call = call;
      for (const NodeId argument : ir::arguments_of(graph_, call)) {
        if (const NodeId tensor = ir::tensor_of(graph_[argument]); tensor != ir::no_node) store(tensor, call);
      }
    }
    const auto is_input = [&](NodeId id) {
      return is_given(graph_[id].op) || (!is_repeatable_[id] && first_need_[id] < call);
    };
    std::vector<NodeId> outputs;
    for (auto at = stored_.lower_bound({call, 0}); at != stored_.end() && at->first == call; ++at)
      outputs.push_back(at->second);
    Subgraph part = subgraph(graph_, outputs, is_input);
    result.graph = std::move(part.graph);
    result.sources = std::move(part.sources);
    for (const NodeId id : result.sources) {
      if (is_input(id)) store(id, call);
    }
    return result;
  }

  const ir::Graph& graph_;
  std::vector<bool> is_repeatable_;
  std::vector<NodeId> first_need_;              // the first stage that needs each node
  std::set<std::pair<NodeId, NodeId>> stored_;  // a stage, and an output of it
};

}  // namespace

std::vector<Stage> cut_at_calls(const ir::Graph& graph) { return Cutter(graph).cut(); }

}  // namespace ingot::fusion
