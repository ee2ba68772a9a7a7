// Softmax, with each row's peak subtracted so that no exponential overflows.
#include "ingot/gradients.hpp"
#include "ingot/nn.hpp"
#include "tensor/calls.hpp"
#include "tensor/reduction.hpp"

namespace ingot {
namespace {

using Tensors = std::vector<Tensor>;

/// An empty row has no peak, and no element that needs one. The result does not depend on it, so it takes no gradient.
Tensor below_peak(const Reduction& rows, const Tensor& v) { return rows.count() == 0 ? v : v - rows.max(detach(v)); }

Tensor normalized(const Reduction& rows, const Tensor& v) {
  const Tensor weights = exp(below_peak(rows, v));
  return weights * reciprocal(rows.sum(weights));
}

Tensor along_rows(const char* operation, const Reduction& rows, int axis, const auto& formula) {
  const Tensor& x = rows.operand();
  return overridden(operation, rows, in_f32(formula)(x), {&x}, {static_cast<double>(checked_axis(rows, x, axis))});
}

}  // namespace

Tensor softmax(Operand x, int axis) {
  const Reduction rows("softmax", x, axis);
  return along_rows("softmax", rows, axis, [&](const Tensor& v) {
    if (!requires_grad(v)) return normalized(rows, v);
    // In this form the planner finds the sum, to work it out from attention's result.
    const auto rule = [axis](const Tensors& /*inputs*/, const Tensors& y, const Tensors& g) {
      return Tensors{y[0] * (g[0] - sum(g[0] * y[0], axis, keepdims))};
    };
    return custom_vjp([&](const Tensors& in) { return Tensors{normalized(rows, in[0])}; }, rule, {v})[0];
  });
}

Tensor log_softmax(Operand x, int axis) {
  const Reduction rows("log_softmax", x, axis);
  return along_rows("log_softmax", rows, axis, [&](const Tensor& v) {
    const Tensor shifted = below_peak(rows, v);
    return shifted - log(rows.sum(exp(shifted)));
  });
}

Tensor softmin(Operand x, int axis) {
  return composite("softmin", x, [=](const Tensor& v) { return softmax(-astype(v, real_type(v.dtype())), axis); });
}

}  // namespace ingot
