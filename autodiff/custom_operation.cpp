// A user's operation: checks a call of it, records that, and gives it its gradient.
#include "ingot/custom.hpp"
#include "ingot/gradients.hpp"
#include "ir/origin.hpp"
#include "runtime/calls/rules.hpp"
#include "runtime/capture.hpp"
#include "tensor/calls.hpp"
#include "tensor/checks.hpp"

namespace ingot {

using Tensors = std::vector<Tensor>;

struct CustomOperation::Definition {
  const char* name;  ///< outlives this, since recorded calls cite it
  ShapeFunction shapes;
  CustomOptions options;

  Tensors record(const Call& call, const Tensors& inputs, const std::vector<double>& numbers) const {
    std::vector<TensorType> types;
    for (const Tensor& input : inputs) {
      check_same_device(call, inputs[0], input);
      types.push_back({input.shape(), input.dtype()});
    }
    std::vector<ir::Primitive> results;
    for (const auto& [shape, dtype] : shapes(types, numbers)) {
      check_shape(call, shape);
      results.push_back({.dtype = checked_type(call, dtype), .shape = shape});
    }
    const Device device = inputs.empty() ? default_device() : inputs[0].device();
    const std::optional<ir::Bits> rule = runtime::captures(device.context())
                                             ? runtime::rule_finder(name)
                                             : runtime::find_rule(device.context(), name, types);
    if (!rule) call.fail(Error::Kind::Unsupported, "no rule takes these inputs on {}: see set_rule", device.name());
    return record_call(call, device, {*rule, {}, options.has_effects, {}, runtime::bits_of(numbers), results}, inputs);
  }
};

CustomOperation::CustomOperation(std::string_view name, ShapeFunction shapes, CustomOptions options) {
  runtime::check_operation_name("CustomOperation", name);
  if (!shapes) fail(Error::Kind::Argument, "CustomOperation: {} has no shape function", name);
  const char* kept_name = ir::loaded_origin(name, "").operation;
  definition_ = std::make_shared<Definition>(Definition{kept_name, std::move(shapes), std::move(options)});
}

Tensors CustomOperation::operator()(const Tensors& inputs, const std::vector<double>& numbers, Caller caller) const {
  if (definition_ == nullptr) fail(Error::Kind::Argument, "the custom operation holds nothing: it was moved from");
  const Call call(definition_->name, caller.line);
  for (const Tensor& input : inputs) call.input(input);
  if (std::ranges::none_of(inputs, requires_grad)) return definition_->record(call, inputs, numbers);

  const auto function = [&](const Tensors& given) { return definition_->record(call, given, numbers); };
  const auto rule = [definition = definition_, numbers, call](const Tensors& given, const Tensors& outputs,
                                                              const Tensors& gradients) {
    if (!definition->options.gradient) call.fail(Error::Kind::Unsupported, "it has no gradient: detach its inputs");
    return definition->options.gradient(given, outputs, gradients, numbers);
  };
  return custom_vjp(function, rule, inputs, caller);
}

}  // namespace ingot
