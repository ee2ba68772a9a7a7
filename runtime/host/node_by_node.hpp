// What a backend that runs each primitive by itself knows of a graph.
#pragma once
#include <algorithm>

#include "runtime/backend.hpp"

namespace ingot::runtime {

/// Gives a slot to each input and output. Other values are the subclass's to hold, until their last use.
class NodeByNode : public Executable {
 public:
  void run(const Frame& frame) const final { run_nodes(frame, nullptr); }
  void run_timed(const Frame& frame, KernelTimer& timer) const final { run_nodes(frame, &timer); }

 protected:
  explicit NodeByNode(std::shared_ptr<const ir::Graph> shared_graph)
      : graph_(std::move(shared_graph)), last_use_(graph_->nodes.size(), ir::no_node) {
    storage.results = graph().outputs;
    storage.slot_of.assign(graph().nodes.size(), fusion::Storage::no_slot);
    for (const ir::NodeId output : graph().outputs) {
      storage.slot_of[output] = storage.add_slot({graph()[output].bytes()});
      last_use_[output] = graph().size();
    }
    for (ir::NodeId id = graph().size() - 1; id >= 0; --id) {
      const ir::Node& node = graph()[id];
      if (is_dead(id)) continue;
      if (node.op == ir::Op::Input) storage.slot_of[id] = storage.add_slot({node.bytes(), id});
      if (is_launch(node.op)) ++launches;
      for (const ir::NodeId operand : node.operands()) last_use_[operand] = std::max(last_use_[operand], id);
    }
  }

  const ir::Graph& graph() const { return *graph_; }
  bool is_dead(ir::NodeId id) const { return last_use_[id] == ir::no_node; }

  virtual void run_nodes(const Frame& frame, KernelTimer* timer) const = 0;

  /// Has `compute(id)` set the value of each node in turn, and resets each but the outputs' after its last use.
  void walk(auto& values, KernelTimer* timer, const auto& compute) const {
    for (ir::NodeId id = 0; id < graph().size(); ++id) {
      const ir::Node& node = graph()[id];
      if (is_dead(id)) continue;
      if (timer != nullptr && is_launch(node.op)) {
        timer->time(ir::info(node.op).name, node.origin, [&] { compute(id); });
      } else {
        compute(id);
      }
      for (const ir::NodeId operand : node.operands()) {
        if (last_use_[operand] == id) values[operand].reset();
      }
    }
  }

 private:
  static bool is_launch(ir::Op op) { return op != ir::Op::Input && !ir::is_constant(op); }

  std::shared_ptr<const ir::Graph> graph_;
  std::vector<ir::NodeId> last_use_;
};

}  // namespace ingot::runtime
