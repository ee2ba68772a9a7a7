// The public reductions.
#include <cmath>
#include <limits>

#include "ingot/gradients.hpp"
#include "tensor/reduction.hpp"

namespace ingot {
namespace {

using ir::Op;

Tensor total(const Reduction& call, Op op, Reduce reduce) {
  const DType dtype = total_type(call.operand().dtype());
  return call.finish(astype(call.apply(op, astype(call.operand(), dtype)), dtype), reduce);
}

Tensor extreme(const Reduction& call, Op op, Reduce reduce) {
  return call.finish(astype(call.apply(op, call.operand()), call.operand().dtype()), reduce);
}

Tensor position(const Reduction& call, Op op, Reduce reduce) {
  const Tensor& x = call.operand();
  return call.finish(call.apply(op, x.dtype() == DType::Bool ? astype(x, DType::U8) : x), reduce);
}

/// `all` is the least of the truths, and `any` the greatest.
Tensor truth(const Reduction& call, Op op, Reduce reduce) {
  const Tensor truths = astype(call.operand(), DType::Bool);
  if (call.count() > 0) return call.finish(call.apply(op, truths), reduce);
  const Op with_same_identity = op == Op::ReduceMin ? Op::Prod : Op::Sum;
  return call.finish(call.apply(with_same_identity, truths), reduce);
}

template <class Formula>
Tensor statistic(const Reduction& call, Reduce reduce, const Formula& formula) {
  return call.finish(in_f32(formula, Accuracy::Full)(call.operand()), reduce);
}

/// In two passes: the mean square less the squared mean would cancel.
Tensor variance(const Reduction& call, const Tensor& v, double correction) {
  if (!std::isfinite(correction)) call.refuse("the correction {} is not finite", correction);
  const double freedom = static_cast<double>(call.count()) - correction;
  return call.squares_about_mean(v, v - call.mean(v)) /
         (freedom > 0 ? freedom : std::numeric_limits<double>::quiet_NaN());
}

/// A root has no finite gradient at 0, so equal elements get none.
Tensor deviation(const Tensor& variance) {
  if (!requires_grad(variance)) return sqrt(variance);
  const Tensor is_zero = variance == literal(0);
  return where(is_zero, literal(0), sqrt(where(is_zero, literal(1), variance)));
}

}  // namespace

Dims detail::all_axes(const char* operation, const Operand& x) {
  return axes_in_order(Call(operation, x.line()).input(x).rank());
}

Tensor sum(Operand x, Dims axes, Reduce reduce) { return total({"sum", x, axes}, Op::Sum, reduce); }
Tensor prod(Operand x, Dims axes, Reduce reduce) { return total({"prod", x, axes}, Op::Prod, reduce); }
Tensor max(Operand x, Dims axes, Reduce reduce) { return extreme({"max", x, axes}, Op::ReduceMax, reduce); }
Tensor min(Operand x, Dims axes, Reduce reduce) { return extreme({"min", x, axes}, Op::ReduceMin, reduce); }
Tensor all(Operand x, Dims axes, Reduce reduce) { return truth({"all", x, axes}, Op::ReduceMin, reduce); }
Tensor any(Operand x, Dims axes, Reduce reduce) { return truth({"any", x, axes}, Op::ReduceMax, reduce); }

Tensor argmax(Operand x, int axis, Reduce reduce) { return position({"argmax", x, axis}, Op::ArgMax, reduce); }
Tensor argmin(Operand x, int axis, Reduce reduce) { return position({"argmin", x, axis}, Op::ArgMin, reduce); }

Tensor argmax(Operand x, Reduce reduce) {
  return position({"argmax", x, detail::all_axes("argmax", x)}, Op::ArgMax, reduce);
}

Tensor argmin(Operand x, Reduce reduce) {
  return position({"argmin", x, detail::all_axes("argmin", x)}, Op::ArgMin, reduce);
}

Tensor mean(Operand x, Dims axes, Reduce reduce) {
  const Reduction call("mean", x, axes);
  return statistic(call, reduce, [&](const Tensor& v) { return call.mean(v); });
}

Tensor var(Operand x, Dims axes, Reduce reduce, double correction) {
  const Reduction call("var", x, axes);
  return statistic(call, reduce, [&](const Tensor& v) { return variance(call, v, correction); });
}

Tensor std(Operand x, Dims axes, Reduce reduce, double correction) {
  const Reduction call("std", x, axes);
  return statistic(call, reduce, [&](const Tensor& v) { return deviation(variance(call, v, correction)); });
}

Tensor logsumexp(Operand x, Dims axes, Reduce reduce) {
  const Reduction call("logsumexp", x, axes);
  return statistic(call, reduce, [&](const Tensor& v) {
    if (call.count() == 0) return log(call.sum(v));
    // Subtracting an infinite peak from itself would give NaN.
    const Tensor peak = call.max(v);
    const Tensor shift = where(isinf(peak), literal(0), peak);
    return log(call.sum(exp(v - shift))) + shift;
  });
}

}  // namespace ingot
