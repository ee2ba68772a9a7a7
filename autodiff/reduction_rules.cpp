#include "autodiff/rules.hpp"
#include "ingot/reductions.hpp"
#include "ingot/views.hpp"

namespace ingot::autodiff {
namespace {

using ir::Op;

const Number zero = literal(0), one = literal(1);

Tensor is_chosen(const Tensor& x, const Tensor& extreme) { return x == extreme || isnan(x); }

// Equal extremes share the gradient.
Tensor extreme_gradient(const Step& step, const Tensor& g) {
  const Tensor chosen = is_chosen(step.operand(0), step.result());
  return where(chosen, g / sum(astype(chosen, g.dtype()), step.primitive().reduced_axes(), keepdims), zero);
}

// The product of the others, without dividing by a zero.
Tensor prod_gradient(const Step& step, const Tensor& g) {
  const Dims axes = step.primitive().reduced_axes();
  const Tensor x = step.operand(0);
  const Tensor is_zero = x == zero;
  const Tensor nonzero = where(is_zero, one, x);
  const Tensor own_zero = astype(is_zero, DType::I64);
  const Tensor other_zeros = sum(own_zero, axes, keepdims) - own_zero;
  // A single other zero is its own value rather than 0, which keeps the second derivative right.
  const Tensor zeros_only = where(is_zero, x, zero);
  const Tensor of_zeros = where(other_zeros == one, sum(zeros_only, axes, keepdims) - zeros_only, zero);
  return g * prod(nonzero, axes, keepdims) / nonzero * where(other_zeros == zero, one, of_zeros);
}

Tensor scanned(const Step& step, Op op, const Tensor& x) {
  return step.call().record({.op = op, .dtype = x.dtype(), .axis = step.primitive().axis, .shape = x.shape()}, x);
}

Tensor summed_backwards(const Step& step, const Tensor& x) {
  const int axis = step.primitive().axis;
  return flip(scanned(step, Op::CumSum, flip(x, axis)), axis);
}

// Before the first zero it is a quotient, at that zero the product without it, and after it nothing. But that
// nothing still has a derivative at the second zero.
Tensor running_product_gradient(const Step& step, const Tensor& g) {
  const Tensor x = step.operand(0);
  const Tensor is_zero = x == zero;
  const Tensor zeros_so_far = scanned(step, Op::CumSum, astype(is_zero, DType::I32));
  Tensor gradient = summed_backwards(step, g * step.result()) / where(is_zero, one, x);
  for (int number = 1; number <= (grad_mode() == GradMode::Off ? 1 : 2); ++number) {
    const Tensor is_it = is_zero && zeros_so_far == literal(number);
    gradient = where(is_it, summed_backwards(step, g * scanned(step, Op::CumProd, where(is_it, one, x))), gradient);
  }
  return gradient;
}

// Each result came from the latest element that equals it.
Tensor running_extreme_gradient(const Step& step, const Tensor& g) {
  const int axis = step.primitive().axis;
  const Tensor places = positions_along(step.call(), g.shape(), axis, g.device());
  const Tensor sources = scanned(step, Op::CumMax, where(is_chosen(step.operand(0), step.result()), places, zero));
  return scattered(step.call(), g.shape(), sources, g, axis);
}

}  // namespace

Tensor reduction_gradient(const Step& step, const Tensor& g) {
  switch (step.primitive().op) {
    case Op::Sum: return broadcasted(step.call(), g, step.like(0).shape);
    case Op::Prod: return prod_gradient(step, g);
    case Op::CumSum: return summed_backwards(step, g);
    case Op::CumProd: return running_product_gradient(step, g);
    case Op::CumMin:
    case Op::CumMax: return running_extreme_gradient(step, g);
    case Op::ReduceMin:
    case Op::ReduceMax: return extreme_gradient(step, g);
    default: step.fail_without_rule();
  }
}

}  // namespace ingot::autodiff
