#include "codegen/schedule/unfused.hpp"

#include <algorithm>

#include "fusion/attention.hpp"
#include "fusion/plan.hpp"
#include "ir/unpacking.hpp"

namespace ingot::codegen {
namespace {

using fusion::Optimization;
using ir::NodeId;
using Kind = Argument::Kind;

fusion::Plan plan_apart(const Problem& problem) {
  ir::Graph graph = problem.graph();
  const std::vector<fusion::Attention> found = attentions_in(problem.optimization);
  const bool keeps_epilogues = reduces_products(problem.optimization) || (!found.empty() && found.front().is_chain);
  std::vector<bool> alone;
  for (ir::Node& node : graph.nodes) {
    node.held = node.disposable = false;
    alone.push_back(ir::needs_schedule(node.op) && !keeps_epilogues);
  }
  return fusion::plan(graph, problem.target, alone, fusion::Epilogues::Elementwise);
}

/// Joins the schedules of a plan's parts. A slot is scratch, afresh for each value, until it holds an output.
class Joiner {
 public:
  Joiner(const Problem& problem, const fusion::Plan& plan)
      : problem_(problem), plan_(plan), last_writer_(plan.storage.slots.size()) {
    for (const fusion::Storage::Slot& slot : plan.storage.slots) places_.push_back({Kind::Buffer, slot.input});
    for (const Optimization& part : plan.optimizations) {
      for (const NodeId output : part.graph.outputs) last_writer_[part.slots[output]] = &part;
    }
  }

  bool is_safe() const {
    std::vector<bool> is_taken(last_writer_.size());
    for (const NodeId output : problem_.graph().outputs) {
      const int slot = plan_.storage.slot_of[output];
      if (last_writer_[slot] == nullptr || is_taken[slot]) return false;
      is_taken[slot] = true;
      if (is_read_too_late(problem_.graph()[output], last_writer_[slot])) return false;
    }
    return true;
  }

  Schedule join() {
    joined_.description = "unfused";
    for (const Optimization& part : plan_.optimizations) add(part);
    return std::move(joined_);
  }

 private:
  /// Whether a part after `writer` reads an input whose buffer this output might be given.
  bool is_read_too_late(const ir::Node& output, const Optimization* writer) const {
    for (const Optimization& part : std::span(writer + 1, &plan_.optimizations.back() + 1)) {
      for (NodeId id = 0; id < part.graph.size(); ++id) {
        const ir::Node& node = part.graph[id];
        if (node.op != ir::Op::Input || plan_.storage.slots[part.slots[id]].input == ir::no_node) continue;
        if (node.size() == output.size() && node.bytes() == output.bytes()) return true;
      }
    }
    return false;
  }

  Argument add_scratch(std::int64_t bytes) {
    joined_.scratch_bytes.push_back(bytes);
    return {Kind::Scratch, std::ssize(joined_.scratch_bytes) - 1};
  }

  Argument place_for(const Optimization& part, NodeId written) {
    const int slot = part.slots[written];
    for (const NodeId output : problem_.graph().outputs) {
      if (plan_.storage.slot_of[output] == slot && last_writer_[slot] == &part) return {Kind::Buffer, output};
    }
    return add_scratch(part.graph[written].bytes());
  }

  void add(const Optimization& part) {
    const std::vector<Argument> before = places_;
    for (const NodeId output : part.graph.outputs) places_[part.slots[output]] = place_for(part, output);
    Schedule own = schedule({part, problem_.target, problem_.sizes, 0, problem_.is_deterministic});
    const std::int64_t first_scratch = std::ssize(joined_.scratch_bytes);
    for (const std::int64_t bytes : own.scratch_bytes) add_scratch(bytes);
    for (Launch& launch : own.launches) {
      for (Argument& argument : launch.arguments) {
        const auto [kind, value] = argument;
        if (kind == Kind::Scratch) argument.value += first_scratch;
        if (kind == Kind::Number || kind == Kind::Flag) argument.value = part.sources[value];
        if (kind != Kind::Buffer) continue;
        argument = (part.graph[static_cast<NodeId>(value)].op == ir::Op::Input ? before : places_)[part.slots[value]];
      }
      launch.copies = ir::no_node;
      joined_.launches.push_back(std::move(launch));
    }
    joined_.description += "; " + own.description;
  }

  const Problem& problem_;
  const fusion::Plan& plan_;
  std::vector<const Optimization*> last_writer_;  // by slot
  std::vector<Argument> places_;                  // by slot
  Schedule joined_;
};

}  // namespace

std::optional<Schedule> schedule_unfused(const Problem& problem) {
  if (std::ranges::count(ir::find_unpacking_steps(problem.graph()), true) > 0) return {};
  const fusion::Plan plan = plan_apart(problem);
  Joiner joiner(problem, plan);
  if (plan.optimizations.size() < 2 || !joiner.is_safe()) return {};
  return joiner.join();
}

}  // namespace ingot::codegen
