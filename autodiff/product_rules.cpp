#include "autodiff/rules.hpp"
#include "ingot/products.hpp"
#include "ingot/views.hpp"

namespace ingot::autodiff {
namespace {

/// Moves the batch axes along which an operand of shape `target` was broadcast into the rows of `x`, so that one
/// product sums over them too.
Tensor with_batches_as_rows(const Call& call, const Tensor& x, const Shape& target) {
  const int rank = static_cast<int>(target.size());
  const Shape shape = with_rank(x.shape(), rank);
  Dims order, folded;
  Shape result = shape;
  for (int axis = 0; axis < rank - 2; ++axis) {
    (target[axis] == 1 ? folded : order).push_back(axis);
    if (target[axis] == 1) result[-2] *= std::exchange(result[axis], 1);
  }
  if (result == shape) return x;
  for (const std::int64_t axis : spliced({rank - 2, rank - 1}, 0, 0, folded)) order.push_back(axis);
  const bool is_one_matrix = std::ssize(folded) == rank - 2;
  return reshaped(call, permute(reshaped(call, x, shape), order),
                  is_one_matrix ? Shape{result[-2], result[-1]} : result);
}

/// Whether it was made by swapping the last two axes of something.
bool is_transposed(const ir::Primitive& operand) {
  return operand.op == ir::Op::Permute && operand.permuted_axis(operand.rank() - 2) == operand.rank() - 1;
}

}  // namespace

// Either gradient is transpose(p) @ q.
Tensor product_gradient(const Step& step, int number, const Tensor& g) {
  const Call& call = step.call();
  const ir::Primitive& like = step.like(number);
  const Shape target = with_rank(like.shape, g.rank());
  const Tensor other = step.operand(1 - number);
  const Tensor narrow = cast(call, g, like.dtype);
  const Tensor p = with_batches_as_rows(call, number == 0 ? transpose(narrow) : other, target);
  const Tensor q = with_batches_as_rows(call, number == 0 ? transpose(other) : narrow, target);
  const MatmulOptions options{.tf32 = step.primitive().approximate};
  // This transposition cancels the operand's own, so the product comes out in the order in which it is stored.
  if (is_transposed(like)) return reshaped(call, transpose(matmul(transpose(q), p, options)), like.shape);
  return reshaped(call, matmul(transpose(p), q, options), like.shape);
}

}  // namespace ingot::autodiff
