// Softmax, with each row's peak subtracted so that no exponential overflows.
#include "ingot/gradients.hpp"
#include "ingot/nn.hpp"
#include "tensor/calls.hpp"
#include "tensor/reduction.hpp"

namespace ingot {
namespace {

/// An empty row has no peak, and no element that needs one. The result does not depend on it, so it takes no gradient.
Tensor below_peak(const Reduction& rows, const Tensor& v) { return rows.count() == 0 ? v : v - rows.max(detach(v)); }

Tensor along_rows(const char* operation, const Reduction& rows, int axis, const auto& formula) {
  const Tensor& x = rows.operand();
  return overridden(operation, rows, in_f32(formula)(x), {&x}, {static_cast<double>(checked_axis(rows, x, axis))});
}

}  // namespace

Tensor softmax(Operand x, int axis) {
  const Reduction rows("softmax", x, axis);
  return along_rows("softmax", rows, axis, [&](const Tensor& v) {
    const Tensor weights = exp(below_peak(rows, v));
    return weights * reciprocal(rows.sum(weights));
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
