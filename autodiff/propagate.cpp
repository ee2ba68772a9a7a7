#include "autodiff/propagate.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "autodiff/rules.hpp"

namespace ingot::autodiff {
namespace {

using Kind = History::Kind;

Tensor primitive_gradient(const std::shared_ptr<History>& history, int number, const Tensor& g) {
  const ir::Primitive& primitive = history->primitive;
  if (primitive.size() == 0) return zero_gradient(*history->inputs[number].history);
  // Kernels and errors of the backward pass cite the line of the forward one.
  const Composite call(primitive.origin.operation, primitive.origin.line);
  const AccuracyScope accuracy(primitive.approximate ? Accuracy::Half : Accuracy::Full);
  const Step step(call, history);
  if (ir::is_scalar(primitive.op)) return scalar_gradient(step, number, g);
  if (ir::is_reduction(primitive.op) || ir::is_scan(primitive.op)) return reduction_gradient(step, g);
  if (primitive.op == ir::Op::Matmul) return product_gradient(step, number, g);
  return movement_gradient(step, number, g);
}

class Propagation {
 public:
  explicit Propagation(const Walk& walk) : walk_(walk) {}

  GradientsByStep run(const Call& call, const GradientsByStep& seeds) {
    std::vector<std::shared_ptr<History>> steps;
    for (const auto& [step, seed] : seeds) steps.push_back(step);
    steps = steps_behind(std::move(steps), walk_.first_number);
    for (const std::shared_ptr<History>& step : steps) prepare(call, *step);
    for (const auto& [step, seed] : seeds) send(step, 0, seed);

    GradientsByStep found;
    for (; !steps.empty(); steps.pop_back()) {
      const std::shared_ptr<History>& step = steps.back();
      const auto arrived = pending_.extract(step.get());
      if (arrived.empty()) continue;
      const std::vector<Tensor>& gradients = arrived.mapped();
      if (!gradients.empty() && walk_.is_target(*step)) found[step] = gradients[0];
      if (!is_inside(*step)) continue;
      if (!gradients.empty()) pass_back(step, gradients);
      if (!walk_.keeps_tape && has_useful_input(*step)) step->free();
    }
    return found;
  }

 private:
  bool is_inside(const History& step) const { return step.kind != Kind::Leaf && step.number >= walk_.first_number; }
  bool is_useful(const History::Input& input) const { return pending_.contains(input.history.get()); }
  bool has_useful_input(const History& step) const {
    return std::ranges::any_of(step.inputs, [&](const History::Input& input) { return is_useful(input); });
  }

  void prepare(const Call& call, const History& step) {
    if (is_inside(step) && step.is_freed && !walk_.is_target(step)) {
      call.refuse("an earlier backward pass has freed the history of {} ({}): pass keep_graph to that one, or detach()",
                  step.primitive.origin.operation, ir::to_string(step.primitive.origin.line));
    }
    if (walk_.is_target(step) || (is_inside(step) && has_useful_input(step))) pending_[&step];
  }

  void send(const std::shared_ptr<History>& step, std::size_t position, const Tensor& gradient) {
    const auto found = pending_.find(step.get());
    if (found == pending_.end() || !gradient.defined()) return;
    found->second.resize(std::max<std::size_t>(1, step->outputs.size()));
    const Composite call("add", step->primitive.origin.line);
    accumulate(found->second[position], gradient);
  }

  void pass_back(const std::shared_ptr<History>& step, const std::vector<Tensor>& gradients) {
    if (!has_useful_input(*step)) return;
    const std::vector<Tensor> from_rule =
        step->kind == Kind::Call ? step->rule(step, gradients) : std::vector<Tensor>();
    for (std::size_t i = 0; i < step->inputs.size(); ++i) {
      const History::Input& input = step->inputs[i];
      if (!is_useful(input)) continue;
      switch (step->kind) {
        case Kind::Output: send(input.history, step->position, gradients[0]); break;
        case Kind::Call: send(input.history, 0, from_rule[i]); break;
        default: send(input.history, 0, primitive_gradient(step, static_cast<int>(i), gradients[0]));
      }
    }
  }

  const Walk& walk_;
  std::unordered_map<const History*, std::vector<Tensor>> pending_;  // for each step that leads to a target
};

}  // namespace

void accumulate(Tensor& total, const Tensor& gradient) { total = total.defined() ? total + gradient : gradient; }

std::vector<std::shared_ptr<History>> steps_behind(std::vector<std::shared_ptr<History>> roots,
                                                   std::uint64_t first_number) {
  std::vector<std::shared_ptr<History>> steps;
  std::unordered_set<const History*> seen{nullptr};
  while (!roots.empty()) {
    std::shared_ptr<History> step = std::move(roots.back());
    roots.pop_back();
    if (!seen.insert(step.get()).second) continue;
    if (step->number >= first_number) {
      for (const History::Input& input : step->inputs) roots.push_back(input.history);
    }
    steps.push_back(std::move(step));
  }
  std::ranges::sort(steps, {}, [](const std::shared_ptr<History>& step) { return step->number; });
  return steps;
}

GradientsByStep propagate(const Call& call, const GradientsByStep& seeds, const Walk& walk) {
  return Propagation(walk).run(call, seeds);
}

}  // namespace ingot::autodiff
