#include "tensor/custom_call.hpp"

#include "ir/origin.hpp"
#include "runtime/calls/rules.hpp"
#include "runtime/capture.hpp"
#include "tensor/calls.hpp"
#include "tensor/checks.hpp"

namespace ingot {

const char* label_for_operation(const char* function, std::string_view name) {
  runtime::check_operation_name(function, name);
  return ir::loaded_origin(name, "").operation;
}

std::vector<Tensor> record_custom(const Call& call, const CustomCall& custom, const std::vector<Tensor>& inputs,
                                  const std::vector<double>& numbers) {
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) {
    check_same_device(call, inputs[0], input);
    types.push_back({input.shape(), input.dtype()});
  }
  std::vector<ir::Primitive> results;
  for (const auto& [shape, dtype] : custom.shapes(types, numbers)) {
    check_shape(call, shape);
    results.push_back({.dtype = checked_type(call, dtype), .shape = shape});
  }
  const Device device = inputs.empty() ? default_device() : inputs[0].device();
  const std::optional<ir::Bits> rule = runtime::captures(device.context())
                                           ? runtime::rule_finder(custom.name)
                                           : runtime::find_rule(device.context(), custom.name, types);
  if (!rule) call.fail(Error::Kind::Unsupported, "no rule takes these inputs on {}: see set_rule", device.name());
  return record_call(call, device, {*rule, {}, custom.has_effects, {}, runtime::bits_of(numbers), results}, inputs);
}

}  // namespace ingot
