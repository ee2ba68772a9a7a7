#include "runtime/formulas.hpp"

#include <algorithm>

namespace ingot::runtime {
namespace {

// Shapes that keep changing would fill the memory, so past this a stream starts afresh.
constexpr std::size_t max_formulas = 512;

ir::Hash structure_of(std::span<const Formula::Step> steps) {
  ir::Words words;
  for (const auto& [primitive, places] : steps) {
    ir::append_structure(words, primitive, primitive.op, {places[0], places[1], places[2]});
    ir::append_sizes(words, primitive, primitive.op);
  }
  return ir::hash(words);
}

}  // namespace

const Formula* Formulas::find(const ir::Hash& key) const {
  const auto found = known_.find(key);
  return found == known_.end() ? nullptr : &found->second;
}

void Formulas::learn(const FormulaCall& call, Window& window, const Window::Mark& start, const Value& result) {
  const Window::Mark end = window.mark();
  if (end.generation != start.generation || end.size - start.size > ir::NodeId{Formula::max_steps}) return;
  std::vector<const Value*> values(call.inputs.begin(), call.inputs.end());
  // Which of two equal inputs a step means cannot be told.
  if (std::ranges::any_of(values, [&](const Value* input) { return std::ranges::count(values, input) > 1; })) return;

  Formula formula;
  for (ir::NodeId node = start.size; node < end.size; ++node) {
    const Value& value = window[node];
    if (value.is_stored()) return;
    Formula::Step& step = formula.steps.emplace_back(Formula::Step{value.primitive});
    for (int k = 0; k < value.primitive.arity(); ++k) {
      const auto operand = std::ranges::find(values, &window.operand(value, k));
      if (operand == values.end()) return;
      step.operands[k] = static_cast<std::uint8_t>(operand - values.begin());
    }
    values.push_back(&value);
  }
  if (formula.steps.empty() || values.back() != &result) return;
  formula.structure = structure_of(formula.steps);
  window.abbreviate(formula, call.inputs, start);  // as later calls will, so that they find this one's plan
  if (known_.size() < max_formulas) known_.emplace(call.key, std::move(formula));
}

void Formulas::make_room() noexcept {
  if (known_.size() == max_formulas) known_.clear();
}

}  // namespace ingot::runtime
