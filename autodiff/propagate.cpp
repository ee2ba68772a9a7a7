#include "autodiff/propagate.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "autodiff/rules.hpp"
#include "distributed/averaging.hpp"

namespace ingot::autodiff {
namespace {

using Kind = History::Kind;
using Steps = std::vector<std::shared_ptr<History>>;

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

/// A leaf's gradient is whole once the walk has passed its first use. A distributed one's should be sent right then.
Steps with_distributed_leaves_at_first_use(const Steps& steps) {
  Steps ordered;
  std::unordered_set<const History*> placed;
  for (const std::shared_ptr<History>& step : steps) {
    for (const auto& [input, value] : step->inputs) {
      if (input && input->mark && placed.insert(input.get()).second) ordered.push_back(input);
    }
    if (!step->mark || step == steps.back()) ordered.push_back(step);
  }
  return ordered;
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
    if (walk_.averages) begin_averaging(call, steps);

    GradientsByStep found;
    for (; !steps.empty(); steps.pop_back()) {
      const std::shared_ptr<History>& step = steps.back();
      auto arrived = pending_.extract(step.get());
      if (arrived.empty()) continue;
      std::vector<Tensor>& gradients = arrived.mapped();
      if (averaging_ && step->mark) {
        averaging_->add(step, gradients.empty() ? Tensor() : std::move(gradients[0]));
        continue;
      }
      if (!gradients.empty() && walk_.is_target(*step)) found[step] = gradients[0];
      if (!is_inside(*step)) continue;
      if (!gradients.empty()) pass_back(step, gradients);
      if (!walk_.keeps_tape && has_useful_input(*step)) step->free();
    }
    if (averaging_) found.merge(averaging_->finish());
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

  void begin_averaging(const Call& call, Steps& steps) {
    const auto is_marked = [](const std::shared_ptr<History>& step) { return step->mark != nullptr; };
    if (std::ranges::any_of(steps, is_marked)) steps = with_distributed_leaves_at_first_use(steps);
    Steps leaves;
    std::unordered_set<const History*> listed;
    const auto list = [&](const std::shared_ptr<History>& step) {
      if (is_marked(step) && walk_.is_target(*step) && listed.insert(step.get()).second) leaves.push_back(step);
    };
    std::for_each(steps.rbegin(), steps.rend(), list);
    std::ranges::for_each(walk_.named, list);
    if (!leaves.empty()) averaging_.emplace(call, leaves);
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
  std::optional<distributed::Averaging> averaging_;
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
