#include "tensor/reduction.hpp"

#include "tensor/history.hpp"

namespace ingot {

using ir::Op;

Reduction::Reduction(const char* operation, const Operand& x, const Dims& axes)
    : Composite(operation, x.line()),
      operand_(input(x)),
      axes_(checked_axes(*this, operand_, axes)),
      kept_shape_(operand_.shape()) {
  for (const std::int64_t axis : axes) count_ *= std::exchange(kept_shape_[axis], 1);
}

Tensor Reduction::of_nothing(Op op, DType dtype) const {
  const bool has_identity = op == Op::Sum || op == Op::Prod;
  if (!has_identity) refuse("there are no elements to choose from in {}", describe(operand_));
  return filled(*this, kept_shape_, literal(op == Op::Sum ? 0 : 1), dtype, operand_.device());
}

Tensor Reduction::apply(Op op, const Tensor& values) const {
  const DType working = working_type(values.dtype());
  if (count_ == 0) return depending_on(of_nothing(op, working), values);
  const bool finds_position = ir::is_arg_reduction(op);
  if (count_ == 1 && finds_position) {
    // Zeros, but made from the values, so that a failure in those is not lost.
    return astype(astype(values, DType::Bool) & literal(false), DType::I64);
  }
  Tensor terms = cast(*this, values, working);
  if (count_ == 1) return terms;
  return record({.op = op, .dtype = finds_position ? DType::I64 : working, .bits = axes_, .shape = kept_shape_}, terms);
}

Tensor Reduction::mean(const Tensor& values) const {
  // An error in a mean is magnified when it is subtracted from values near it, and this divides only once a row.
  const AccuracyScope exact(Accuracy::Full);
  return sum(values) / count_;
}

// What would flow back through the mean is zero, and summing it up would take a pass of its own.
Tensor Reduction::squares_about_mean(const Tensor& values, const Tensor& centred) const {
  const Tensor plain = centred.with_history({});
  Tensor result = sum(plain * plain);
  if (!values.history()) return result;
  std::vector<History::Input> inputs(2);
  inputs[0].history = values.history();
  inputs[1] = {centred.history(), Saved(centred)};  // only for the rule to read
  const auto rule = [](const std::shared_ptr<History>& step, const std::vector<Tensor>& gradients) {
    const Composite call(step->primitive.origin.operation, step->primitive.origin.line);
    const History::Input& saved = step->inputs[1];
    return std::vector{gradients[0] * literal(2) * saved.value.with(saved.history), Tensor()};
  };
  attach_rule({&result, 1}, std::move(inputs), rule, origin());
  return result;
}

Tensor Reduction::finish(const Tensor& result, Reduce reduce) const {
  if (reduce.keepdims) return result;
  Shape shape;
  for (int axis = 0; axis < operand_.rank(); ++axis) {
    if (!contains(axes_, axis)) shape.push_back(kept_shape_[axis]);
  }
  return reshaped(*this, result, shape);
}

}  // namespace ingot
