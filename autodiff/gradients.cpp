// Leaves, modes, and the two ways to start a backward pass.
#include "ingot/gradients.hpp"

#include <set>

#include "autodiff/propagate.hpp"
#include "tensor/checks.hpp"
#include "tensor/primitives.hpp"

namespace ingot {
namespace {

Tensor checked_seed(const Call& call, const Tensor& result, const std::optional<Tensor>& seed) {
  if (!seed) {
    if (result.size() != 1) call.refuse("{} is not a scalar: reduce it, or pass a seed", describe(result));
    return filled(call, result.shape(), literal(1), result.dtype(), result.device());
  }
  check_same_device(call, result, call.input(*seed));
  if (seed->shape() != result.shape()) {
    call.refuse("the seed {} does not have the shape of {}", describe(*seed), describe(result));
  }
  return cast(call, *seed, result.dtype());
}

autodiff::GradientsByStep run(const Call& call, const Tensor& result, BackwardOptions options,
                              std::function<bool(const History&)> is_target,
                              std::vector<std::shared_ptr<History>> named = {}) {
  if (!call.input(result).history()) {
    call.refuse("{} has no history: it was not computed in floats from a require_grad() leaf, or gradients were off",
                describe(result));
  }
  const GradScope mode(options.create_graph ? std::max(grad_mode(), GradMode::On) : GradMode::Off);
  const Tensor seed = checked_seed(call, result, options.seed);
  options.seed.reset();
  return autodiff::propagate(call, {{result.history(), options.create_graph ? seed : detach(seed)}},
                             {.is_target = std::move(is_target),
                              .keeps_tape = options.keep_graph || options.create_graph,
                              .averages = true,
                              .named = std::move(named)});
}

/// A gradient that depends on nothing can be differentiated again too.
Tensor with_some_history(const Call& call, const Tensor& gradient) {
  return gradient.history() ? gradient
                            : gradient.with_history(new_history(History::Kind::Primitive, gradient, call.origin()));
}

void check_leaf(const char* operation, const Tensor& leaf) {
  if (leaf.history() && leaf.history()->kind == History::Kind::Leaf) return;
  fail(Error::Kind::Argument, "{}: {} is not a leaf: it did not come straight from require_grad()", operation,
       describe(leaf));
}

}  // namespace

Gradients backward(const Tensor& result, BackwardOptions options, Caller caller) {
  const auto is_leaf = [](const History& step) { return step.kind == History::Kind::Leaf; };
  const Call call("backward", caller.line);
  const bool creates_graph = options.create_graph;
  Gradients gradients;
  for (auto& [leaf, gradient] : run(call, result, std::move(options), is_leaf)) {
    gradients.replace(gradient.with_history(leaf), creates_graph ? with_some_history(call, gradient) : gradient);
  }
  return gradients;
}

NamedTensors grad(const Tensor& result, const NamedTensors& leaves, BackwardOptions options, Caller caller) {
  const Call call("grad", caller.line);
  std::set<const History*> wanted;
  std::vector<std::shared_ptr<History>> named;
  for (const auto& [name, leaf] : leaves) {
    if (!call.input(leaf).history()) call.refuse(R"("{}" has no history: pass it through require_grad())", name);
    wanted.insert(named.emplace_back(leaf.history()).get());
  }
  const auto is_wanted = [&](const History& step) { return wanted.contains(&step); };
  const bool creates_graph = options.create_graph;
  const auto found = run(call, result, std::move(options), is_wanted, std::move(named));
  NamedTensors gradients;
  for (const auto& [name, leaf] : leaves) {
    const auto at = found.find(leaf.history());
    const Tensor gradient = at != found.end() ? at->second : zero_gradient(*leaf.history());
    gradients[name] = creates_graph ? with_some_history(call, gradient) : gradient;
  }
  return gradients;
}

Tensor Gradients::operator[](const Tensor& leaf) const {
  if (std::optional<Tensor> gradient = find(leaf)) return std::move(*gradient);
  check_leaf("Gradients", leaf);
  fail(Error::Kind::Argument, "Gradients: there is none for the leaf {} ({}): the result does not depend on it",
       describe(leaf), ir::to_string(leaf.history()->primitive.origin.line));
}

std::optional<Tensor> Gradients::find(const Tensor& leaf) const {
  const auto found = by_leaf_.find(leaf.history());
  return found == by_leaf_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Tensor> Gradients::remove(const Tensor& leaf) {
  std::optional<Tensor> gradient = find(leaf);
  by_leaf_.erase(leaf.history());
  return gradient;
}

void Gradients::replace(const Tensor& leaf, Tensor gradient) {
  check_leaf("replace", leaf);
  if (gradient.shape() != leaf.shape() || gradient.dtype() != leaf.dtype() ||
      !are_one_device(gradient.device(), leaf.device())) {
    fail(Error::Kind::Argument, "replace: the gradient {} on {} is not like its leaf, {} on {}", describe(gradient),
         gradient.device().name(), describe(leaf), leaf.device().name());
  }
  by_leaf_[leaf.history()] = std::move(gradient);
}

}  // namespace ingot
