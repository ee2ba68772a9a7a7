#include "tensor/calls.hpp"

#include "runtime/calls/rules.hpp"

namespace ingot {

std::vector<Tensor> record_call(const Call& call, Device device, runtime::CallRecord record,
                                std::span<const Tensor> inputs) {
  std::vector<runtime::Value*> values(inputs.size());
  std::ranges::transform(inputs, values.begin(), &Tensor::value);
  record.origin = call.origin();
  record.inputs = values;
  std::vector<Tensor> results;
  results.reserve(record.results.size());
  for (runtime::Value* value : runtime::record_call(device.context(), record)) results.push_back(Tensor::adopt(value));
  return results;
}

Tensor overridden(const char* operation, const Call& call, Tensor result, std::initializer_list<const Tensor*> inputs,
                  std::initializer_list<double> numbers) {
  if (!runtime::has_rules()) return result;
  std::vector<runtime::Value*> values;
  for (const Tensor* input : inputs) {
    if (input != nullptr && input->defined()) values.push_back(input->value());
  }
  ir::Primitive like = result.value()->primitive;
  like.origin = call.origin();
  runtime::Value* replaced = runtime::record_by_rule(result.device().context(), operation, like, values, numbers);
  return replaced == nullptr ? result : Tensor::adopt(replaced).with_history(result.history());
}

}  // namespace ingot
