#include "ingot/products.hpp"

#include "ingot/manipulation.hpp"
#include "ingot/reductions.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"
#include "tensor/quantized/product.hpp"
#include "tensor/remembered.hpp"

namespace ingot {
namespace {

[[noreturn]] void refuse_pair(const Call& call, const char* problem, const Tensor& a, const Tensor& b) {
  call.refuse("{}: {} @ {}", problem, describe(a), describe(b));
}

struct ProductTypes {
  DType factors, product, result;
};

ProductTypes checked_types(const Call& call, const Tensor& a, const Tensor& b, const std::optional<DType>& out) {
  const std::optional<DType> common = promote(a.dtype(), b.dtype());
  if (!common) refuse_pair(call, "no type holds both u64 and a signed type, so convert one with astype()", a, b);
  const DType result = checked_type(call, out.value_or(ir::is_fp8(*common) ? DType::F32 : *common));
  if (ir::is_fp8(*common) && result != DType::F64) return {*common, DType::F32, result};
  if (*common == DType::I8 && result == DType::I32) return {*common, result, result};
  // A count of true pairs is never zero by wrapping around.
  if (*common == DType::Bool && result == DType::Bool) return {DType::F32, DType::F32, result};
  if (*common == result) return {result, result, result};
  if (ir::is_half(*common) && result != DType::F64) return {*common, DType::F32, result};
  const bool widens =
      promote(*common, result) == result && !ir::is_fp8(result) && ir::size_of(result) >= ir::size_of(*common);
  const DType factors = widens ? result : *common;
  return {factors, factors, result};
}

/// Of two stacks of matrices. `a` and `b` are the user's operands.
Shape checked_product_shape(const Call& call, const Shape& left, const Shape& right, const Tensor& a, const Tensor& b) {
  if (left[-1] != right[-2]) refuse_pair(call, "inner sizes differ", a, b);
  Shape shape = with_extent(left, -1, right[-1]);
  if (right.size() > 2 && !broadcast_with(shape, with_extent(right, -2, 1))) {
    refuse_pair(call, "the leading axes do not broadcast", a, b);
  }
  check_shape(call, shape);
  return shape;
}

Tensor product_of_elements(const Call& call, const Tensor& left, const Tensor& right, const Shape& shape,
                           ProductTypes types, bool tf32) {
  if (left.shape()[-1] == 0) {
    const Tensor nothing = filled(call, shape, literal(0), types.result, left.device());
    return call.depending_on(call.depending_on(nothing, left), right);
  }
  ir::Primitive product{
      .op = ir::Op::Matmul, .dtype = types.product, .approximate = tf32 && types.factors == DType::F32, .shape = shape};
  const bool is_ready =
      left.dtype() == types.factors && right.dtype() == types.factors && types.product == types.result;
  if (is_ready) return call.record(std::move(product), left, right);
  const Tensor converted = cast(call, left, types.factors);
  return cast(call, call.record(std::move(product), converted, cast(call, right, types.factors)), types.result);
}

Tensor multiplied(const Call& call, const Tensor& left, const Tensor& right, const Shape& shape, ProductTypes types,
                  bool tf32) {
  const auto plain = [&] { return product_of_elements(call, left, right, shape, types, tf32); };
  if (!quantized::is_packed(left) || !quantized::is_packed(right) || types.product == DType::F64) return plain();
  const std::optional<Tensor> sums = quantized::product_of_codes(call, left, right, shape);
  if (!sums) return plain();
  const Tensor result = cast(call, *sums, types.result);
  // Nothing holds the plain product, so it never runs.
  return left.history() || right.history() ? result.with_history(plain().history()) : result;
}

/// One side of a tensordot.
struct Side {
  Dims kept_axes;
  Shape kept_shape;
};

Side checked_side(const Call& call, const Tensor& x, const Dims& summed_axes) {
  const AxisSet summed = checked_axes(call, x, summed_axes);
  Side side;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (contains(summed, axis)) continue;
    side.kept_axes.push_back(axis);
    side.kept_shape.push_back(x.shape()[axis]);
  }
  return side;
}

Dims joined(const Dims& first, const Dims& second) { return spliced(second, 0, 0, first); }

}  // namespace

Tensor matmul(Operand a, Operand b, MatmulOptions options) {
  const Call call("matmul", a.line());
  const Tensor &x = call.input(a), &y = call.input(b);
  check_same_device(call, x, y);
  const ProductTypes types = checked_types(call, x, y, options.out);
  if (x.rank() >= 2 && y.rank() >= 2) {
    return multiplied(call, x, y, checked_product_shape(call, x.shape(), y.shape(), x, y), types, options.tf32);
  }
  if (x.rank() == 0 || y.rank() == 0) refuse_pair(call, "an operand has no axes", x, y);

  const Tensor left = x.rank() == 1 ? reshaped(call, x, {1, x.size()}) : x;
  const Tensor right = y.rank() == 1 ? reshaped(call, y, {y.size(), 1}) : y;
  Shape shape = checked_product_shape(call, left.shape(), right.shape(), x, y);
  const Tensor product = multiplied(call, left, right, shape, types, options.tf32);
  if (x.rank() == 1) shape = spliced(shape, product.rank() - 2, 1, {});
  if (y.rank() == 1) shape = spliced(shape, static_cast<int>(shape.size()) - 1, 1, {});
  return reshaped(call, product, shape);
}

Tensor linear(Operand x, Operand weight, const std::optional<Tensor>& bias) {
  const Composite call("linear", x.line());
  const Tensor &input = call.input(x), &matrix = call.input(weight);
  if (matrix.rank() != 2 || input.rank() == 0 || matrix.shape()[1] != input.shape()[-1]) {
    call.refuse("the weight {} is not [outputs, inputs] for {}", describe(matrix), describe(input));
  }
  if (bias && call.input(*bias).shape() != Shape{matrix.shape()[0]}) {
    call.refuse("the bias {} is not [outputs] for the weight {}", describe(*bias), describe(matrix));
  }
  return remembered("linear", call, {&input, &matrix, bias ? &*bias : nullptr}, {}, [&] {
    const Tensor product = matmul(input, transpose(matrix));
    return bias ? product + *bias : product;
  });
}

Tensor tensordot(Operand a, Operand b, int axes) {
  const Composite call("tensordot", a.line());
  const Tensor &x = call.input(a), &y = call.input(b);
  if (axes < 0 || axes > std::min(x.rank(), y.rank())) {
    call.refuse("cannot sum over {} axes of {} and {}", axes, describe(x), describe(y));
  }
  Dims last, first;
  for (int i = 0; i < axes; ++i) {
    last.push_back(i - axes);
    first.push_back(i);
  }
  return tensordot(x, y, last, first);
}

Tensor tensordot(Operand a, Operand b, Dims axes_of_a, Dims axes_of_b) {
  const Composite call("tensordot", a.line());
  const Tensor &x = call.input(a), &y = call.input(b);
  const Side left = checked_side(call, x, axes_of_a), right = checked_side(call, y, axes_of_b);
  Shape summed_in_x, summed_in_y;
  for (const std::int64_t axis : axes_of_a) summed_in_x.push_back(x.shape()[axis]);
  for (const std::int64_t axis : axes_of_b) summed_in_y.push_back(y.shape()[axis]);
  if (summed_in_x != summed_in_y) {
    call.refuse("the axes {} of {} and {} of {} differ in size", ir::to_string(axes_of_a), describe(x),
                ir::to_string(axes_of_b), describe(y));
  }
  check_rank(call, std::ssize(left.kept_shape) + std::ssize(right.kept_shape));
  const std::int64_t depth = ir::element_count(summed_in_x);
  const Tensor rows =
      reshape(permute(x, joined(left.kept_axes, axes_of_a)), {ir::element_count(left.kept_shape), depth});
  const Tensor columns =
      reshape(permute(y, joined(axes_of_b, right.kept_axes)), {depth, ir::element_count(right.kept_shape)});
  return reshape(matmul(rows, columns), joined(left.kept_shape, right.kept_shape));
}

// Each element is used once, so this is a reduction's work rather than a product's.
Tensor vecdot(Operand a, Operand b, int axis) {
  const Elementwise operands("vecdot", a, b);
  const Composite call(operands);
  const Tensor &x = call.input(a), &y = call.input(b);
  if (x.shape()[checked_axis(call, x, axis)] != y.shape()[checked_axis(call, y, axis)]) {
    call.refuse("axis {} of {} and {} differs in size", axis, describe(x), describe(y));
  }
  const auto line = [&](const Tensor& v) { return moveaxis(cast(call, v, working_type(operands.type())), axis, -1); };
  return cast(call, sum(line(x) * line(y), -1), operands.type());
}

Tensor matrix_transpose(Operand x) {
  return composite("matrix_transpose", x, [](const Tensor& v) { return transpose(v); });
}

}  // namespace ingot
