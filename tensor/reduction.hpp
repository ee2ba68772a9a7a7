// A call that reduces some axes of a tensor.
#pragma once
#include "ingot/reductions.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"

namespace ingot {

/// The type of a sum or a product.
constexpr DType total_type(DType dtype) {
  if (ir::is_float(dtype)) return dtype;
  return ir::is_unsigned(dtype) ? DType::U64 : DType::I64;
}

/// Its methods take any tensor of the operand's shape, and keep the reduced axes, so that formulas can broadcast the
/// results back. They resolve the cases that the primitives leave out: one element to reduce, or none.
class Reduction : public Composite {
 public:
  /// The operand must outlive this.
  Reduction(const char* operation, const Operand& x, const Dims& axes);

  const Tensor& operand() const { return operand_; }
  /// How many elements meet in each result.
  std::int64_t count() const { return count_; }

  /// Half types are reduced in F32, and the result stays F32.
  Tensor apply(ir::Op op, const Tensor& values) const;
  Tensor sum(const Tensor& values) const { return apply(ir::Op::Sum, values); }
  Tensor max(const Tensor& values) const { return apply(ir::Op::ReduceMax, values); }
  Tensor mean(const Tensor& values) const;
  /// The sum of the squares of `centred`, which is `values` less their mean.
  Tensor squares_about_mean(const Tensor& values, const Tensor& centred) const;

  /// Drops the reduced axes of a result, unless they are to be kept.
  Tensor finish(const Tensor& result, Reduce reduce) const;

 private:
  Tensor of_nothing(ir::Op op, DType dtype) const;

  const Tensor& operand_;
  AxisSet axes_;
  Shape kept_shape_;
  std::int64_t count_ = 1;
};

}  // namespace ingot
