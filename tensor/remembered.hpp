// Records a formula's primitives again from memory, for the composites that a model's every step is made of.
#pragma once
#include "runtime/formulas.hpp"
#include "tensor/composite.hpp"

namespace ingot {

/// One use of a formula, which a stream may know or learn.
class Recall {
 public:
  Recall(const char* name, const Composite& call, std::initializer_list<const Tensor*> inputs,
         std::initializer_list<double> numbers);
  Recall(const Recall&) = delete;
  Recall& operator=(const Recall&) = delete;

  /// Null unless it is known.
  runtime::Value* record_again();
  void learn(const Tensor& result) const;

 private:
  runtime::Stream* stream_ = nullptr;  // none if the primitives must take their usual way
  std::array<runtime::Value*, runtime::FormulaCall::max_inputs> values_{};
  runtime::FormulaCall call_;
  runtime::Window::Mark start_;
};

/// What `formula()` gives. That may depend on nothing but the literal `name`, the numbers and the inputs, and must draw
/// no random numbers. An input may be null or hold nothing.
template <class Formula>
Tensor remembered(const char* name, const Composite& call, std::initializer_list<const Tensor*> inputs,
                  std::initializer_list<double> numbers, const Formula& formula) {
  Recall recall(name, call, inputs, numbers);
  if (runtime::Value* known = recall.record_again()) return Tensor::adopt(known);
  Tensor result = formula();
  recall.learn(result);
  return result;
}

}  // namespace ingot
