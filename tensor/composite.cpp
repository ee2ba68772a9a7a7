#include "tensor/composite.hpp"

#include "tensor/custom_call.hpp"

namespace ingot {

Tensor composite(std::string_view name, const std::function<Tensor()>& formula, Caller caller) {
  if (!formula) Call("composite", caller.line).refuse("the formula is empty");
  const Composite call(label_for_operation("composite", name), caller.line);
  return formula();
}

}  // namespace ingot
