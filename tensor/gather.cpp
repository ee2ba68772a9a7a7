// Picking elements by index.
#include "ingot/views.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"
#include "tensor/indexing.hpp"
#include "tensor/quantized/moves.hpp"

namespace ingot {
namespace {

Tensor gathered(const Call& call, const Tensor& source, const Tensor& indices, int axis, const Shape& shape) {
  check_shape(call, shape);
  if (source.shape()[axis] == 0 && ir::element_count(shape) != 0) {
    call.fail(Error::Kind::Index, "every index is out of range, since axis {} is empty", axis);
  }
  return call.record(
      {.op = ir::Op::Gather, .dtype = source.dtype(), .axis = static_cast<std::uint8_t>(axis), .shape = shape}, source,
      indices);
}

}  // namespace

Tensor take(Operand x, Operand indices, int axis) {
  const Composite call("take", x.line());
  const Tensor& input = call.input(x);
  const int along = checked_axis(call, input, axis);
  const Tensor chosen = checked_indices(call, input, indices);
  check_rank(call, input.rank() - 1 + chosen.rank());
  if (quantized::is_packed(input)) {
    if (std::optional<Tensor> kept = quantized::taken(call, input, chosen, along)) return std::move(*kept);
  }
  // Gather wants both operands in the result's rank, with an axis to gather along even for a single index.
  const Shape picks = chosen.rank() == 0 ? Shape{1} : chosen.shape();
  const Shape candidates = with_extent(unit_shape(static_cast<int>(picks.size())), 0, input.shape()[along]);
  const Tensor source = reshaped(call, input, spliced(input.shape(), along, 1, candidates));
  const Tensor placed = reshaped(call, chosen, spliced(unit_shape(input.rank()), along, 1, picks));
  const Tensor result = gathered(call, source, placed, along, spliced(input.shape(), along, 1, picks));
  return reshaped(call, result, spliced(input.shape(), along, 1, chosen.shape()));
}

Tensor take_along_axis(Operand x, Operand indices, int axis) {
  const Composite call("take_along_axis", x.line());
  const Tensor& input = call.input(x);
  const int along = checked_axis(call, input, axis);
  const Tensor chosen = checked_indices(call, input, indices);
  if (chosen.rank() != input.rank()) {
    call.refuse("the indices {} do not have the rank of {}", describe(indices), describe(input));
  }
  Shape shape = with_extent(input.shape(), along, 1);
  if (!broadcast_with(shape, chosen.shape())) {
    call.refuse("apart from axis {}, the shapes do not broadcast: {} and {}", along, describe(input),
                describe(indices));
  }
  return gathered(call, input, chosen, along, shape);
}

}  // namespace ingot
