// A composite's formula gives the same primitives whenever its inputs have the same types and shapes. A stream
// remembers them, and appends them again without the checks, values and locks that each would take.
#pragma once
#include <map>
#include <span>
#include <vector>

#include "ir/hash.hpp"
#include "runtime/window.hpp"

namespace ingot::runtime {

/// One use of a formula.
struct FormulaCall {
  static constexpr std::size_t max_inputs = 4;

  ir::Hash key;  ///< stands for the formula, its numbers, and its inputs' types and shapes
  std::span<Value* const> inputs;
  ir::Origin origin;
};

struct Formula {
  static constexpr std::size_t max_steps = 48;
  static constexpr std::uint8_t no_operand = FormulaCall::max_inputs + max_steps;

  struct Step {
    ir::Primitive primitive;
    /// Counting through the inputs, and then the steps.
    std::array<std::uint8_t, 3> operands{no_operand, no_operand, no_operand};
  };
  std::vector<Step> steps;  ///< the last gives the result
  ir::Hash structure;       ///< stands for the steps in a plan's key, so it leaves out the values of Numbers
};

class Formulas {
 public:
  const Formula* find(const ir::Hash& key) const;
  /// Takes what the window has recorded since the mark, if that leads from just the call's inputs to the result.
  void learn(const FormulaCall& call, Window& window, const Window::Mark& start, const Value& result);
  /// Starts afresh if there is no room for more. No window may hold a formula.
  void make_room() noexcept;

 private:
  std::map<ir::Hash, Formula> known_;
};

}  // namespace ingot::runtime
