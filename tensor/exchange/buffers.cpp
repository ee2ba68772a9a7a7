// Reading and writing a user's memory where it is.
#include <algorithm>

#include "ingot/quantization.hpp"
#include "runtime/context.hpp"
#include "runtime/loans.hpp"
#include "runtime/stream.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"
#include "tensor/exchange/layout.hpp"
#include "tensor/host_data.hpp"

namespace ingot {
namespace {

using ir::Op;
using runtime::Reference;

Tensor adopted(const Call& call, const Buffer& buffer, const Shape& shape, runtime::BufferRef memory) {
  const ir::Primitive primitive{.dtype = buffer.dtype, .shape = shape, .origin = call.origin()};
  return Tensor::adopt(buffer.device.context().stream().adopt(primitive, std::move(memory)));
}

/// A value of its own, whose buffer nothing else shares.
ir::Primitive copy_of(const Call& call, const Tensor& x) {
  return {.op = Op::Cast, .dtype = x.dtype(), .shape = x.shape(), .origin = call.origin()};
}

// Sufficient rather than exact: each stride must step over all that the shorter ones reach.
void check_distinct(const Call& call, const Buffer& buffer, const ir::Strided& layout) {
  const std::vector<int> axes = moving_axes(layout);
  std::int64_t reach = 0, count = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend() && std::abs(layout.strides[*axis]) > reach; ++axis) {
    reach += (buffer.shape[*axis] - 1) * std::abs(layout.strides[*axis]);
    count *= buffer.shape[*axis];
  }
  if (count == ir::element_count(buffer.shape)) return;
  call.refuse("with the strides {}, elements of {} may overlap", ir::to_string(buffer.strides),
              ir::to_string(buffer.shape));
}

/// False if the work also reads that memory. Otherwise `tensor` is given up before the flush.
bool try_write(const Call& call, Tensor& tensor, const Buffer& buffer, const FlatLayout& flat) {
  const auto destination = [&] {
    return runtime::destination_memory(flat.memory, flat.size * ir::size_of(buffer.dtype));
  };
  ir::Primitive primitive = copy_of(call, tensor);
  std::vector<Reference> operands;
  const auto pass = [&](const Tensor& operand) { operands.push_back(runtime::retained(*operand.value())); };
  if (flat.is_dense(buffer.shape)) {
    pass(tensor);
  } else {
    primitive.op = Op::Scatter;
    primitive.shape = {flat.size};
    const Tensor places = view_as(call, iota(call, {flat.size}, buffer.device), buffer.shape, flat.layout);
    pass(adopted(call, buffer, {flat.size}, destination()));
    pass(reshaped(call, places, {tensor.size()}));
    pass(reshaped(call, tensor, {tensor.size()}));
  }
  tensor = {};
  if (buffer.device.context().stream().try_evaluate_into(primitive, operands, destination())) return true;
  tensor = reshaped(call, Tensor::adopt(operands.back().release()), buffer.shape);
  return false;
}

}  // namespace

Tensor borrow(Buffer buffer, std::function<void()> released, Caller caller) {
  const Composite call("borrow", caller.line);
  const FlatLayout flat = checked_layout(call, buffer);
  // It counts only once nothing can throw any more.
  const auto armed = released ? std::make_shared<std::function<void()>>() : nullptr;
  const auto release = [armed] {
    if (*armed) (*armed)();
  };
  const Shape shape = flat.size == 0 || flat.is_dense(buffer.shape) ? buffer.shape : Shape{flat.size};
  Tensor tensor =
      adopted(call, buffer, shape,
              runtime::borrow_memory(buffer.device.context(), flat.memory, flat.size * ir::size_of(buffer.dtype),
                                     armed ? release : std::function<void()>()));
  if (flat.size > 0 && !flat.is_dense(buffer.shape)) tensor = view_as(call, tensor, buffer.shape, flat.layout);
  if (armed) *armed = std::move(released);
  return tensor;
}

void eval_into(Tensor&& tensor, Buffer buffer, Caller caller) {
  const Composite call("eval_into", caller.line);
  const FlatLayout flat = checked_layout(call, buffer);
  if (readable(call, tensor).shape() != buffer.shape || tensor.dtype() != buffer.dtype ||
      tensor.device().name() != buffer.device.name()) {
    call.refuse("{} on {} does not go into {} on {}", describe(tensor), tensor.device().name(),
                ir::to_string(buffer.dtype, buffer.shape), buffer.device.name());
  }
  if (flat.size == 0) return;
  check_distinct(call, buffer, flat.layout);

  const DeviceScope scope(buffer.device);  // so that no Recording captures this
  Tensor value = to(Tensor(std::move(tensor)).with_history(nullptr), buffer.device);
  value = dequantize(value);
  if (try_write(call, value, buffer, flat)) return;
  value = call.record(copy_of(call, value), value);
  eval(value);
  ensure(try_write(call, value, buffer, flat), "a stored copy overlaps its destination");
}

void eval_into(const Tensor& tensor, Buffer buffer, Caller caller) { eval_into(Tensor(tensor), buffer, caller); }

}  // namespace ingot
