#include "codegen/schedule/gpu/attention/hopper/shifts.hpp"

#include <algorithm>

#include "ir/scalar.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

using ir::NodeId;
using ir::Op;

/// What becomes of a value if the shift is lower by d.
enum class Effect : std::uint8_t {
  None,
  Falls,    ///< by d
  Rises,    ///< by d
  Grows,    ///< by the factor exp(d)
  Shrinks,  ///< by that factor
  Other,
};

class Effects {
 public:
  Effects(const ir::Graph& graph, const fusion::Attention& attention)
      : graph_(graph), attention_(attention), softmax_(attention.softmax.value()) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Effect effect = find(id);
      // A total that has grown may be too large for F16.
      effects_.push_back(effect != Effect::None && graph[id].dtype == DType::F16 ? Effect::Other : effect);
    }
  }

  Effect operator[](NodeId id) const { return effects_[id]; }

 private:
  Effect find(NodeId id) const {
    if (id == softmax_.peak) return softmax_.floor == ir::no_node ? Effect::Falls : Effect::Other;
    if (id == softmax_.total) return Effect::Grows;
    if (id == attention_.product) return of_product();
    const ir::Node& node = graph_[id];
    if (std::ranges::all_of(node.operands(), [&](NodeId operand) { return effects_[operand] == Effect::None; }))
      return Effect::None;
    if (node.op == Op::Reshape || (node.op == Op::Cast && ir::is_float(node.dtype) && !ir::is_fp8(node.dtype)))
      return effects_[node.operand_ids[0]];
    return node.op == Op::Log || node.arity() == 2 ? of_arithmetic(node) : Effect::Other;
  }

  Effect of_product() const {
    if (softmax_.scale == ir::no_node) return Effect::Other;
    return effects_[softmax_.scale] == (softmax_.divides ? Effect::Grows : Effect::Shrinks) ? Effect::None
                                                                                            : Effect::Other;
  }

  Effect of_arithmetic(const ir::Node& node) const {
    const NodeId first = node.operand_ids[0], last = node.operand_ids[node.arity() - 1];
    const std::pair both(effects_[first], effects_[last]);
    const bool is_literal = graph_[last].op == Op::Literal;
    if (node.op == Op::Max && last == softmax_.floor && first == softmax_.peak) return Effect::Falls;
    // Under either shift, a total that is below one is the same.
    if (node.op == Op::Max && both.first == Effect::Grows && is_literal &&
        ir::to_double(graph_[last].bits, graph_[last].dtype) <= 1)
      return Effect::Grows;
    if (node.op == Op::Div && both == std::pair(Effect::None, Effect::Grows) && ir::is_constant(graph_[first].op))
      return Effect::Shrinks;
    if (node.op == Op::Log && both.first == Effect::Grows && node.dtype == DType::F32) return Effect::Rises;
    const bool cancels =
        both == std::pair(Effect::Falls, Effect::Rises) || both == std::pair(Effect::Rises, Effect::Falls);
    return node.op == Op::Add && cancels && graph_[first].shape == graph_[last].shape ? Effect::None : Effect::Other;
  }

  const ir::Graph& graph_;
  const fusion::Attention& attention_;
  const fusion::Softmax& softmax_;
  std::vector<Effect> effects_;
};

}  // namespace

bool takes_any_shift(const ir::Graph& graph, const fusion::Attention& attention) {
  if (!attention.softmax) return false;
  const Effects effects(graph, attention);
  return std::ranges::all_of(graph.outputs, [&](NodeId id) { return effects[id] == Effect::None; });
}

}  // namespace ingot::codegen::gpu::hopper
