// Calls that bring their own gradient rule: a user's, or running the function again.
#include <algorithm>
#include <optional>

#include "autodiff/propagate.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"
#include "tensor/draws.hpp"
#include "tensor/primitives.hpp"

namespace ingot {
namespace {

using Tensors = std::vector<Tensor>;

void check_defined(const Call& call, const Tensors& tensors) {
  for (const Tensor& tensor : tensors) call.input(tensor);
}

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

// The steps from before `first_number` that the outputs were computed from directly.
std::vector<std::shared_ptr<History>> earlier_steps(const Tensors& outputs, std::uint64_t first_number) {
  std::vector<std::shared_ptr<History>> steps;
  for (const Tensor& output : outputs) steps.push_back(output.history());
  steps = autodiff::steps_behind(std::move(steps), first_number);
  std::erase_if(steps, [&](const std::shared_ptr<History>& step) { return step->number >= first_number; });
  return steps;
}

/// Its step's inputs are the function's own, then the steps that the function depends on.
struct Recomputation {
  Call call;
  Function function;
  std::size_t input_count;
  Device device;
  GradMode mode;
  std::vector<runtime::Draw> draws = {};

  Tensors operator()(const std::shared_ptr<History>& step, const Tensors& gradients) {
    const std::uint64_t first_number = next_history_number();
    const Tensors outputs = run_again(restored_inputs(*step, input_count));
    if (outputs.size() != gradients.size()) call.refuse("the function returned other results when it was called again");
    autodiff::GradientsByStep seeds;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!gradients[i].defined() || !outputs[i].history()) continue;
      if (gradients[i].shape() != outputs[i].shape())
        call.refuse("a result changed its shape when it was computed again");
      autodiff::accumulate(seeds[outputs[i].history()], gradients[i]);
    }

    const auto is_earlier = [&](const History& other) { return other.number < first_number; };
    autodiff::GradientsByStep found =
        autodiff::propagate(call, seeds, {is_earlier, first_number, grad_mode() != GradMode::Off});
    Tensors result(input_count);
    for (const History::Input& input : std::span(step->inputs).subspan(input_count)) {
      const auto entry = found.extract(input.history);
      result.push_back(entry.empty() ? Tensor() : entry.mapped());
    }
    if (!found.empty()) call.refuse("the function read other tensors when it was called again");
    return result;
  }

  Tensors run_again(Tensors inputs) {
    const GradScope grad_scope(mode);
    const DeviceScope device_scope(device);
    const DrawLog log(draws, DrawLog::Mode::Replay);
    for (Tensor& input : inputs) {
      input = call.record({.op = ir::Op::Barrier, .dtype = input.dtype(), .shape = input.shape()}, input);
    }
    return checked_call(call, function, inputs);
  }
};

}  // namespace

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

Tensors checkpoint(const Function& function, const Tensors& inputs, Caller caller) {
  const Call call("checkpoint", caller.line);
  if (grad_mode() == GradMode::Off) return checked_call(call, function, inputs);

  Recomputation rule{call, function, inputs.size(), default_device(), grad_mode()};
  const std::uint64_t first_number = next_history_number();
  Tensors outputs = [&] {
    const DrawLog log(rule.draws, DrawLog::Mode::Record);
    return checked_call(call, function, inputs);
  }();

  std::vector<History::Input> sources = saved_inputs(inputs);
  for (std::shared_ptr<History>& step : earlier_steps(outputs, first_number)) sources.push_back({std::move(step)});
  for (Tensor& output : outputs) output = detach(output);
  attach_rule(outputs, std::move(sources), std::move(rule), call.origin());
  return outputs;
}

}  // namespace ingot
