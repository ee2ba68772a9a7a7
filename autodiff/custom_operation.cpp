// A user's operation, with its gradient.
#include "ingot/custom.hpp"
#include "ingot/gradients.hpp"
#include "ir/fail.hpp"
#include "tensor/custom_call.hpp"

namespace ingot {

using Tensors = std::vector<Tensor>;

struct CustomOperation::Definition {
  std::string name;
  const char* label;
  ShapeFunction shapes;
  CustomOptions options;
};

CustomOperation::CustomOperation(std::string_view name, ShapeFunction shapes, CustomOptions options) {
  const char* label = label_for_operation("CustomOperation", name);
  if (!shapes) fail(Error::Kind::Argument, "CustomOperation: {} has no shape function", name);
  definition_ =
      std::make_shared<Definition>(Definition{std::string(name), label, std::move(shapes), std::move(options)});
}

Tensors CustomOperation::operator()(const Tensors& inputs, const std::vector<double>& numbers, Caller caller) const {
  if (definition_ == nullptr) fail(Error::Kind::Argument, "the custom operation holds nothing: it was moved from");
  const Call call(definition_->label, caller.line);
  for (const Tensor& input : inputs) call.input(input);
  const auto function = [&](const Tensors& given) {
    return record_custom(call, {definition_->name, definition_->shapes, definition_->options.has_effects}, given,
                         numbers);
  };
  if (std::ranges::none_of(inputs, requires_grad)) return function(inputs);

  const auto rule = [definition = definition_, numbers, call](const Tensors& given, const Tensors& outputs,
                                                              const Tensors& gradients) {
    if (!definition->options.gradient) call.fail(Error::Kind::Unsupported, "it has no gradient: detach its inputs");
    return definition->options.gradient(given, outputs, gradients, numbers);
  };
  return custom_vjp(function, rule, inputs, caller);
}

}  // namespace ingot
