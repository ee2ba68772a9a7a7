// A call whose gradient rule runs its function again.
#include <algorithm>

#include "autodiff/propagate.hpp"
#include "tensor/custom_vjp.hpp"
#include "tensor/draws.hpp"

namespace ingot {
namespace {

using Tensors = std::vector<Tensor>;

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
