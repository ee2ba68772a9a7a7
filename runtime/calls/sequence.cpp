#include "runtime/calls/sequence.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "fusion/stages.hpp"
#include "ir/calls.hpp"
#include "ir/fail.hpp"
#include "ir/origin.hpp"
#include "runtime/calls/callee.hpp"
#include "runtime/context.hpp"
#include "runtime/timeline.hpp"
#include "runtime/warning.hpp"

namespace ingot::runtime {
namespace {

using fusion::Storage;
using ir::NodeId;
using ir::Op;

/// A stage's graph, or a call.
struct Step {
  std::unique_ptr<Executable> executable = {};
  NodeId call = ir::no_node;
  std::vector<NodeId> nodes = {};  ///< the graph's sources, or the call's Arguments
  std::vector<int> slots = {};     ///< for each slot of the executable, or each of those Arguments
};

class Sequence final : public Executable {
 public:
  Sequence(Context& context, std::shared_ptr<const ir::Graph> graph, std::vector<Step> steps)
      : context_(context), graph_(std::move(graph)), steps_(std::move(steps)) {
    for (const Step& step : steps_) {
      launches += step.executable ? step.executable->launches : 1;
      is_provisional |= step.executable && step.executable->is_provisional;
    }
  }

  void run(const Frame& frame) const override { run_steps(frame, nullptr); }
  void run_timed(const Frame& frame, KernelTimer& timer) const override { run_steps(frame, &timer); }

  void list_parts(std::vector<const Executable*>& parts) const override {
    for (const Step& step : steps_) {
      if (step.executable) parts.push_back(step.executable.get());
    }
  }

 private:
  void run_steps(const Frame& frame, KernelTimer* timer) const {
    for (const Step& step : steps_) {
      if (step.executable) {
        run_stage(step, frame, timer);
      } else if (const ir::Node& call = (*graph_)[step.call]; ir::is_effect(call) || !is_spoiled(step.call, frame)) {
        const auto launch = [&] { try_call(step, frame); };
        timer == nullptr ? launch() : context_.timeline.load()->time_call(call.origin, launch);
      }
    }
  }

  static void run_stage(const Step& step, const Frame& frame, KernelTimer* timer) {
    std::vector<std::uint64_t> words(step.nodes.size());
    std::ranges::transform(step.nodes, words.begin(), [&](NodeId id) { return frame.words[id]; });
    std::vector<void*> memory(step.slots.size());
    std::ranges::transform(step.slots, memory.begin(), [&](int slot) { return frame.memory[slot]; });
    timer == nullptr ? step.executable->run({words, memory}) : step.executable->run_timed({words, memory}, *timer);
  }

  bool is_spoiled(NodeId call, const Frame& frame) const {
    if (frame.failures->empty()) return false;
    std::vector<bool> spoiled(graph_->nodes.size());
    for (const auto& [node, error] : *frame.failures) spoiled[node] = true;
    for (NodeId id = 0; id <= call; ++id) {
      for (const NodeId operand : (*graph_)[id].operands()) spoiled[id] = spoiled[id] || spoiled[operand];
    }
    return spoiled[call];
  }

  CallFrame call_frame(const Step& step, const Frame& frame) const {
    CallFrame call{context_, (*graph_)[step.call].origin};
    for (std::size_t i = 0; i < step.nodes.size(); ++i) {
      const ir::Node& argument = (*graph_)[step.nodes[i]];
      if (ir::passed_as(argument) == ir::Passed::Constant) {
        call.constants.push_back(frame.words[argument.operand_ids[1]]);
        continue;
      }
      void* memory = step.slots[i] == Storage::no_slot ? nullptr : frame.memory[step.slots[i]];
      (ir::passed_as(argument) == ir::Passed::Tensor ? call.inputs : call.results)
          .push_back({argument.dtype, ir::declared_shape(argument), memory});
    }
    return call;
  }

  void try_call(const Step& step, const Frame& frame) const {
    const CallFrame call = call_frame(step, frame);
    const auto spoil = [&](Error::Kind kind, const char* cause) {
      const Error error(kind, fmt::format("{}: {} ({})", call.origin.operation, cause, ir::place_of(call.origin)));
      if (call.results.empty()) warn_once(call.origin.operation, error.what());  // nobody can read that it failed
      frame.failures->emplace_back(step.call, error);
    };
    try {
      find_callee((*graph_)[step.call].bits).run(call);
    } catch (const Error& error) {
      spoil(error.kind(), error.what());
    } catch (const std::exception& error) {
      spoil(Error::Kind::Device, error.what());
    } catch (...) {
      spoil(Error::Kind::Device, "its rule threw what is no std::exception");
    }
  }

  Context& context_;
  std::shared_ptr<const ir::Graph> graph_;
  std::vector<Step> steps_;
};

/// Prepares the stages in turn, and gives the steps' values slots that they share when their lives do not overlap.
class Linker {
 public:
  Linker(Context& context, const ir::Graph& graph, Preparation preparation)
      : context_(context), graph_(graph), preparation_(preparation), last_use_(graph.nodes.size()) {
    storage.slot_of.assign(graph.nodes.size(), Storage::no_slot);
  }

  /// False if a stage could not be prepared.
  bool link() {
    std::vector<fusion::Stage> stages = fusion::cut_at_calls(graph_);
    find_lifetimes(stages);
    for (fusion::Stage& stage : stages) {
      if (!stage.graph.outputs.empty() && !add_stage(stage)) return false;
      ++now_;
      if (stage.call != ir::no_node) add_call(stage.call);
      ++now_;
    }
    return true;
  }

  std::vector<Step> steps;
  Storage storage;

 private:
  static constexpr int forever = std::numeric_limits<int>::max();

  void find_lifetimes(const std::vector<fusion::Stage>& stages) {
    for (int time = 0; const fusion::Stage& stage : stages) {
      for (const NodeId id : stage.sources) last_use_[id] = time;
      for (const NodeId id : stage.call == ir::no_node ? std::vector<NodeId>() : ir::arguments_of(graph_, stage.call)) {
        last_use_[graph_[id].operand_ids[1]] = time + 1;
      }
      time += 2;
    }
    for (const NodeId output : graph_.outputs) last_use_[output] = forever;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const ir::Node& node = graph_[id];
      if (node.op == Op::Input ? !node.disposable : node.held) last_use_[id] = forever;
      if (node.op == Op::Input) hold(id, add_slot({node.bytes(), id}));
      if (node.op == Op::Result) result_nodes_[{node.operand_ids[0], node.bits}] = id;
      storage.overwrites_inputs |= node.disposable || ir::is_effect(node);  // either way, it must not run twice
    }
  }

  bool add_stage(fusion::Stage& stage) {
    mark_disposable(stage);
    const bool has_own_slots = std::ranges::any_of(stage.graph.nodes, &ir::Node::is_apart);
    Step step{context_.backend().prepare(std::make_shared<ir::Graph>(std::move(stage.graph)), preparation_,
                                         context_.counters)};
    if (step.executable == nullptr) return false;
    step.nodes = stage.sources;
    const Storage& inner = step.executable->storage;
    if (has_own_slots) free_ = {};
    for (const auto& [bytes, input] : inner.slots) {
      step.slots.push_back(input == ir::no_node ? take_slot(bytes) : storage.slot_of[step.nodes[input]]);
    }
    for (const NodeId result : inner.results) {
      if (graph_[step.nodes[result]].op != Op::Input) hold(step.nodes[result], step.slots[inner.slot_of[result]]);
    }
    finish(std::move(step));
    return true;
  }

  void mark_disposable(fusion::Stage& stage) const {
    std::map<int, std::vector<ir::Node*>> by_slot;
    for (std::size_t i = 0; i < stage.sources.size(); ++i) {
      ir::Node& node = stage.graph.nodes[i];
      if (node.op == Op::Input) by_slot[storage.slot_of[stage.sources[i]]].push_back(&node);
    }
    for (const auto& [slot, inputs] : by_slot) inputs[0]->disposable = inputs.size() == 1 && busy_until_[slot] == now_;
  }

  void add_call(NodeId call) {
    Step step{.call = call, .nodes = ir::arguments_of(graph_, call)};
    const std::size_t kept = find_callee(graph_[call].bits).kept_inputs;
    for (std::size_t results = 0; const NodeId id : step.nodes) {
      const ir::Node& argument = graph_[id];
      const NodeId tensor = ir::tensor_of(argument);
      int slot = tensor == ir::no_node ? Storage::no_slot : storage.slot_of[tensor];
      if (ir::passed_as(argument) == ir::Passed::Result) {
        if (argument.bits == 0) slot = results < kept ? step.slots[results] : take_slot(argument.bytes());
        if (const auto node = result_nodes_.find({call, results++}); node != result_nodes_.end())
          hold(node->second, slot);
      }
      step.slots.push_back(slot);
    }
    finish(std::move(step));
  }

  void hold(NodeId id, int slot) {
    const bool was_kept = storage.slot_of[id] != Storage::no_slot && last_use_[id] == forever;
    if (was_kept) return;  // a view that several stages store
    storage.slot_of[id] = slot;
    busy_until_[slot] = std::max(busy_until_[slot], last_use_[id]);
    if (last_use_[id] == forever && graph_[id].op != Op::Input) storage.results.push_back(id);
  }

  int add_slot(const Storage::Slot& slot) {
    busy_until_.push_back(now_);
    return storage.add_slot(slot);
  }

  int take_slot(std::int64_t bytes) {
    const std::optional<int> slot = free_.take(bytes);
    if (!slot) return add_slot({bytes});
    busy_until_[*slot] = now_;
    return *slot;
  }

  void finish(Step step) {
    for (const int slot : step.slots) {
      if (slot == Storage::no_slot || busy_until_[slot] != now_) continue;
      busy_until_[slot] = -1;
      free_.add(slot, storage.slots[slot].bytes);
    }
    steps.push_back(std::move(step));
  }

  Context& context_;
  const ir::Graph& graph_;
  Preparation preparation_;
  int now_ = 0;  // a stage's graph runs at an even time, and its call at the next
  std::vector<int> last_use_, busy_until_;
  std::map<std::pair<NodeId, ir::Bits>, NodeId> result_nodes_;  // by their call and number
  fusion::FreeSlots free_;
};

}  // namespace

std::unique_ptr<Executable> prepare_sequence(Context& context, std::shared_ptr<const ir::Graph> graph,
                                             Preparation preparation) {
  Linker linker(context, *graph, preparation);
  if (!linker.link()) return nullptr;
  auto sequence = std::make_unique<Sequence>(context, std::move(graph), std::move(linker.steps));
  sequence->storage = std::move(linker.storage);
  return sequence;
}

}  // namespace ingot::runtime
