#include "tensor/custom_vjp.hpp"

#include <optional>

#include "tensor/checks.hpp"
#include "tensor/composite.hpp"

namespace ingot {
namespace {

using Tensors = std::vector<Tensor>;

void check_defined(const Call& call, const Tensors& tensors) {
  for (const Tensor& tensor : tensors) call.input(tensor);
}

void check_gradients(const Call& call, const Tensors& inputs, const Tensors& gradients) {
  if (gradients.size() != inputs.size()) {
    call.refuse("the rule returned {} gradients for {} inputs", gradients.size(), inputs.size());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor &input = inputs[i], &found = gradients[i];
    if (!found.defined() || !input.history()) continue;
    if (found.shape() == input.shape() && found.dtype() == input.dtype() &&
        are_one_device(found.device(), input.device()))
      continue;
    call.refuse("the rule returned {} on {} for input {}, which is {} on {}", describe(found), found.device().name(), i,
                describe(input), input.device().name());
  }
}

struct CustomRule {
  Call call;
  Vjp vjp;
  std::shared_ptr<std::vector<Saved>> saved_outputs;
  bool is_in_composite = enclosing.origin != nullptr;

  Tensors operator()(const std::shared_ptr<History>& step, Tensors gradients) const {
    // A rule of ingot's own cites its caller's line, and a user's rule its own.
    std::optional<Composite> composite;
    if (is_in_composite) composite.emplace(call);
    Tensors outputs;
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      const Tensor& output = outputs.emplace_back((*saved_outputs)[i].with(output_step(step, i)));
      if (!gradients[i].defined())
        gradients[i] = filled(call, output.shape(), literal(0), output.dtype(), output.device());
    }
    const Tensors inputs = restored_inputs(*step, step->inputs.size());
    Tensors found = vjp(inputs, outputs, gradients);
    check_gradients(call, inputs, found);
    return found;
  }

  // An output that its user has dropped, such as a row's statistics, still matters to a second derivative.
  std::shared_ptr<History> output_step(const std::shared_ptr<History>& step, std::size_t position) const {
    if (grad_mode() == GradMode::Off) return nullptr;
    const std::shared_ptr<History> known = step->outputs[position].lock();
    return known ? known : new_output(step, position, (*saved_outputs)[position].with({}));
  }
};

}  // namespace

Tensors checked_call(const Call& call, const Function& function, const Tensors& inputs) {
  if (!function) call.refuse("the function is empty");
  check_defined(call, inputs);
  Tensors outputs = function(inputs);
  check_defined(call, outputs);
  return outputs;
}

std::vector<History::Input> saved_inputs(const Tensors& inputs) {
  std::vector<History::Input> saved;
  for (const Tensor& input : inputs) saved.push_back({input.history(), Saved(input)});
  return saved;
}

Tensors restored_inputs(const History& step, std::size_t count) {
  Tensors inputs;
  for (const auto& [history, value] : std::span(step.inputs).first(count)) inputs.push_back(value.with(history));
  return inputs;
}

Tensors custom_vjp(const Function& function, Vjp vjp, const Tensors& inputs, Caller caller) {
  const Call call("custom_vjp", caller.line);
  if (!vjp) call.refuse("the rule is empty");
  Tensors outputs = [&] {
    const GradScope off(GradMode::Off);
    return checked_call(call, function, inputs);
  }();
  const auto saved_outputs = std::make_shared<std::vector<Saved>>();
  for (Tensor& output : outputs) saved_outputs->emplace_back(output = detach(output));
  attach_rule(outputs, saved_inputs(inputs), CustomRule{call, std::move(vjp), saved_outputs}, call.origin());
  return outputs;
}

Tensor with_slope(const Tensor& v, Tensor (*function)(const Tensor&), Tensor (*slope)(const Tensor&)) {
  if (!requires_grad(v)) return function(v);
  const Accuracy accuracy = enclosing.approximate ? Accuracy::Half : Accuracy::Full;
  const auto rule = [=](const Tensors& x, const Tensors& /*outputs*/, const Tensors& g) -> Tensors {
    const AccuracyScope scope(accuracy);
    return {g[0] * slope(x[0])};
  };
  return custom_vjp([&](const Tensors& x) -> Tensors { return {function(x[0])}; }, rule, {v}).front();
}

}  // namespace ingot
