// A composite's formula gives the same primitives whenever its inputs have the same types and shapes. A stream
// remembers them, and appends them again without the checks, handles and locks that each would take.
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

  struct Step {
    ir::Primitive primitive;
    std::array<std::uint8_t, 3> operands;  ///< counting through the inputs, and then the steps
  };
  std::vector<Step> steps;  ///< the last gives the result
};

class Formulas {
 public:
  const Formula* find(const ir::Hash& key) const;
  /// Takes what the window has recorded since the mark, if that leads from just the call's inputs to the result.
  void learn(const FormulaCall& call, const Window& window, Window::Mark start, const Value& result);

 private:
  std::map<ir::Hash, Formula> known_;
};

}  // namespace ingot::runtime
