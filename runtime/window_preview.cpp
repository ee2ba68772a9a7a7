// What a flush would plan, worked out on the side: `ask` and `close` change the window.
#include <algorithm>
#include <unordered_map>

#include "runtime/window.hpp"

namespace ingot::runtime {
namespace {

using ir::NodeId;
using ir::Op;

class Previewer {
 public:
  void add(const Value* value, Op op, const std::array<NodeId, 3>& operands, bool is_recipe) {
    const ir::Primitive& primitive = value->primitive;
    nodes_[value] = preview_.graph.add({op == Op::Input ? primitive.as_input() : primitive, operands});
    preview_.standings.push_back({.is_recipe = is_recipe});
    values_.push_back(value);
  }

  void note_inner_reference(const Value* value) { ++inner_references_[value]; }

  void ask(const Value* value) {
    for (std::vector<const Value*> unentered{value}; !unentered.empty();) {
      const Value* next = unentered.back();
      const auto is_outside = [&](const Value* operand) { return operand != nullptr && !nodes_.contains(operand); };
      const auto* first = next->is_stored() ? next->operands.end() : std::ranges::find_if(next->operands, is_outside);
      if (first != next->operands.end()) {
        unentered.push_back(*first);
        continue;
      }
      unentered.pop_back();
      if (!nodes_.contains(next)) enter(next);
    }
    preview_.standings[nodes_.at(value)].asked = true;
  }

  Preview finish() {
    for (std::size_t id = 0; id < values_.size(); ++id) {
      const Value& value = *values_[id];
      const bool is_input = preview_.graph.nodes[id].op == Op::Input;
      note_holders(preview_.standings[id], value, is_input, inner_references_[&value]);
    }
    choose_stores(preview_.graph, preview_.standings);
    return std::move(preview_);
  }

 private:
  void enter(const Value* value) {
    const Op op = value->is_stored() ? Op::Input : value->primitive.op;
    std::array operands{ir::no_node, ir::no_node, ir::no_node};
    for (int k = 0; k < ir::info(op).arity; ++k) {
      operands[k] = nodes_.at(value->operands[k]);
      note_inner_reference(value->operands[k]);
    }
    add(value, op, operands, op != Op::Input);
  }

  Preview preview_;
  std::vector<const Value*> values_;
  std::unordered_map<const Value*, NodeId> nodes_;
  std::unordered_map<const Value*, int> inner_references_;  // those that the window has, or would take over
};

}  // namespace

Preview Window::preview(std::span<Value* const> asked) {
  unfold_all();
  Previewer previewer;
  for (const Entry& entry : entries_) {
    previewer.add(entry.value, entry.op, entry.operands, entry.standing.is_recipe);
    previewer.note_inner_reference(entry.value);
  }
  for (const Value* value : asked) {
    if (!value->is_stored()) previewer.ask(value);
  }
  return previewer.finish();
}

}  // namespace ingot::runtime
