#include "tensor/elementwise.hpp"

#include <algorithm>

#include "tensor/checks.hpp"
#include "tensor/primitives.hpp"

namespace ingot {
namespace {

using ir::Op;

/// The flag is left off where it would change nothing, so that equal work is still seen to be equal.
constexpr bool has_approximation(Op op) { return op == Op::Div || op == Op::Sqrt || ir::is_inexact(op); }

}  // namespace

DType Elementwise::type_from(std::size_t first) const {
  DType of_tensors = DType::Bool;
  DType of_numbers = DType::Bool;
  for (const Operand* operand : operands().subspan(first)) {
    if (operand->is_number()) {
      of_numbers = std::max(of_numbers, operand->number().dtype);
      continue;
    }
    const std::optional<DType> both = promote(of_tensors, operand->tensor().dtype());
    if (!both) refuse_operands("no type holds both u64 and a signed type, so convert one with astype()");
    of_tensors = *both;
  }
  return adopt(of_tensors, of_numbers);
}

DType Elementwise::number_type() const {
  const DType dtype = type();
  if (dtype == DType::Bool) refuse_operands("it is not defined on bool");
  return dtype;
}

DType Elementwise::integer_type() const {
  const DType dtype = type();
  if (!ir::is_integer(dtype)) refuse_operands("it is defined only on integers");
  return dtype;
}

DType Elementwise::bitwise_type() const {
  const DType dtype = type();
  if (ir::is_float(dtype)) refuse_operands("it is defined only on integers and bool");
  return dtype;
}

Shape Elementwise::broadcast_shape() const {
  if (leader_ == nullptr) return {};
  Shape shape = leader_->primitive.shape;
  for (const Tensor* tensor : values_) {
    if (tensor == nullptr || tensor->value() == leader_) continue;
    if (!broadcast_with(shape, tensor->shape())) refuse_operands("the shapes do not broadcast");
  }
  check_shape(*this, shape);
  return shape;
}

inline Tensor Elementwise::apply_to(const Values& values, Op op, DType dtype) const {
  return record(device(),
                {.op = op,
                 .dtype = ir::is_comparison(op) ? DType::Bool : dtype,
                 .approximate = has_approximation(op) && dtype == DType::F32 && enclosing.approximate,
                 .shape = shape()},
                {values.data(), count_});
}

Tensor Elementwise::convert_and_apply(Op op, DType dtype) const {
  std::array<Tensor, 3> converted;
  Values values{};  // a copy would read whole what was just written in parts, which stalls
  for (std::size_t i = 0; i < count_; ++i) {
    const DType wanted = op == Op::Select && i == 0 ? DType::Bool : dtype;
    values[i] = values_[i];
    if (values[i] != nullptr && values[i]->value()->primitive.dtype == wanted) continue;
    converted[i] = as_tensor(*this, *operands_[i], wanted, device());
    values[i] = &converted[i];
  }
  return apply_to(values, op, dtype);
}

Tensor Elementwise::apply(Op op, DType dtype) const {
  const bool is_ready = !has_numbers_ && !types_differ_ && leading_type_ == dtype;
  return is_ready ? apply_to(values_, op, dtype) : convert_and_apply(op, dtype);
}

std::array<Tensor, 2> Elementwise::as_pair(DType dtype) const {
  if (shapes_differ_) broadcast_shape();  // refuses now, so that the message shows the user's operands
  return {as_tensor(*this, *operands_[0], dtype, device()), as_tensor(*this, *operands_[1], dtype, device())};
}

void Elementwise::check_devices() const {
  const Tensor& first = (*std::ranges::find(operands(), false, &Operand::is_number))->tensor();
  check_same_device(*this, first, operands().back()->tensor());
}

void Elementwise::refuse_operands(const char* problem) const {
  std::string list = describe(*operands_[0]);
  for (std::size_t i = 1; i < count_; ++i) list += (i + 1 == count_ ? " and " : ", ") + describe(*operands_[i]);
  refuse("{}: {}", problem, list);
}

}  // namespace ingot
