// One gradient rule for each primitive, written in tensor operations.
#pragma once
#include "tensor/composite.hpp"
#include "tensor/history.hpp"

namespace ingot::autodiff {

/// A primitive's step as its rule sees it. Only the values that tensor/history.cpp saves for that rule are there.
class Step {
 public:
  Step(const Call& call, const std::shared_ptr<History>& history) : call_(call), history_(history) {}

  const Call& call() const { return call_; }
  const ir::Primitive& primitive() const { return history_->primitive; }
  Tensor operand(int number) const { return history_->inputs[number].value.with(history_->inputs[number].history); }
  Tensor result() const { return history_->result.with(history_); }
  /// The type and shape of an operand that needs a gradient.
  const ir::Primitive& like(int number) const { return history_->inputs[number].history->primitive; }
  [[noreturn]] void fail_without_rule() const {
    call_.fail(Error::Kind::Internal, "the primitive {} has no gradient rule", ir::info(primitive().op).name);
  }

 private:
  const Call& call_;
  const std::shared_ptr<History>& history_;
};

// Each gives the gradient of operand `number` from the result's gradient `g`.
Tensor scalar_gradient(const Step& step, int number, const Tensor& g);
Tensor movement_gradient(const Step& step, int number, const Tensor& g);  ///< views, concats, gathers and updates
Tensor product_gradient(const Step& step, int number, const Tensor& g);
Tensor reduction_gradient(const Step& step, const Tensor& g);  ///< reductions and scans

/// Sums over the axes along which `shape` was broadcast to that of `g`.
Tensor unbroadcast(const Tensor& g, const Shape& shape);
/// Zeros of this shape, with each of `values` added where its index says.
Tensor scattered(const Call& call, const Shape& shape, const Tensor& indices, const Tensor& values, int axis);
/// The positions along one axis, in a shape that broadcasts to `shape`.
Tensor positions_along(const Call& call, const Shape& shape, int axis, Device device);

}  // namespace ingot::autodiff
