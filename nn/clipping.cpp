// Limiting gradients. Nothing here waits for the device, so the scaling fuses into the optimizer's step.
#include <algorithm>
#include <cmath>

#include "ingot/creation.hpp"
#include "ingot/manipulation.hpp"
#include "ingot/optimizers.hpp"
#include "ingot/reductions.hpp"
#include "tensor/composite.hpp"
#include "tensor/zero_padding.hpp"

namespace ingot {
namespace {

Tensor widened(const Tensor& x) { return astype(x, working_type(real_type(x.dtype()))); }

// One reduction takes the squares of many gradients, laid over each other. A shorter one is padded, which reads no
// memory but costs instructions, so only those of similar sizes meet. Each part takes one of a kernel's few buffers.
constexpr std::size_t most_parts = 16;
constexpr std::int64_t most_padding_factor = 2, small_size = 4096;

bool may_join(const Tensor& line, const std::vector<Tensor>& batch) {
  const Tensor& longest = batch.front();
  return batch.size() < most_parts && line.device() == longest.device() &&
         longest.size() <= std::max(most_padding_factor * line.size(), small_size);
}

/// The gradients as lines, the longest first, in groups that each take one reduction.
std::vector<std::vector<Tensor>> batches(const Call& call, const NamedTensors& gradients) {
  std::vector<Tensor> lines;
  for (const auto& [name, gradient] : gradients) lines.push_back(flatten(widened(call.input(gradient))));
  std::ranges::stable_sort(lines, std::greater(), &Tensor::size);
  std::vector<std::vector<Tensor>> all;
  for (const Tensor& line : lines) {
    if (all.empty() || !may_join(line, all.back())) all.emplace_back();
    all.back().push_back(line);
  }
  return all;
}

Tensor sum_of_squares(const std::vector<Tensor>& batch) {
  Tensor squares;
  for (const Tensor& line : batch) {
    const Tensor own = square(zero_padded(line, 0, 0, batch.front().size() - line.size()));
    squares = squares.defined() ? squares + own : own;
  }
  return sum(squares);
}

/// Infinity is allowed, and clips nothing.
void check_limit(const Call& call, double limit) {
  if (std::isnan(limit) || limit < 0) call.refuse("the limit is {}, but must not be negative", limit);
}

}  // namespace

Tensor grad_norm(const NamedTensors& gradients, Caller caller) {
  const Composite call("grad_norm", caller.line);
  Tensor total;
  for (const std::vector<Tensor>& batch : batches(call, gradients)) {
    const Tensor part = sum_of_squares(batch);
    total = total.defined() ? total + to(part, total.device()) : part;
  }
  return total.defined() ? sqrt(total) : zeros({});
}

NamedTensors clip_grad_norm(NamedTensors gradients, double max_norm, Caller caller) {
  constexpr double least_norm = 1e-6;  // PyTorch's
  const Composite call("clip_grad_norm", caller.line);
  check_limit(call, max_norm);
  const Tensor scale = minimum(max_norm / (grad_norm(gradients) + literal(least_norm)), literal(1));
  for (auto& [name, gradient] : gradients) {
    const Tensor wide = widened(gradient);
    gradient = astype(wide * astype(to(scale, wide.device()), wide.dtype()), real_type(gradient.dtype()));
  }
  return gradients;
}

NamedTensors clip_grad_value(NamedTensors gradients, double limit, Caller caller) {
  const Composite call("clip_grad_value", caller.line);
  check_limit(call, limit);
  for (auto& [name, gradient] : gradients) gradient = clip(gradient, -limit, limit);
  return gradients;
}

}  // namespace ingot
