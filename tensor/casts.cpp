// Changing a tensor's type or device.
#include "ingot/elementwise.hpp"
#include "runtime/capture.hpp"
#include "runtime/context.hpp"
#include "runtime/sharing.hpp"
#include "runtime/transfer.hpp"
#include "tensor/checks.hpp"
#include "tensor/history.hpp"
#include "tensor/host_data.hpp"
#include "tensor/primitives.hpp"
#include "tensor/promotion.hpp"
#include "tensor/quantized/moves.hpp"

namespace ingot {
namespace {

Tensor moved_to(const Call& call, const Tensor& x, Device device) {
  if (quantized::is_packed(x)) return quantized::moved(call, x, device);
  runtime::Value& source = *readable(call, x).value();
  runtime::Context& context = device.context();
  if (&source.context->card() == &context.card()) {
    if (!ir::is_view(source.primitive.op)) runtime::evaluate(std::array{&source});
    return Tensor::adopt(runtime::shared_with(source, context).release());
  }
  if (runtime::Reference copy = runtime::copy_directly(source, context)) return Tensor::adopt(copy.release());
  return upload(call, download(call, x).span(), x.dtype(), x.shape(), device);
}

}  // namespace

Tensor astype(Operand x, DType dtype) {
  const Call call("astype", x.line());
  checked_type(call, dtype);
  if (!x.is_number()) return cast(call, call.input(x), dtype);
  // A number keeps all its digits until it is converted, and wraps as a tensor's element would.
  return cast(call, constant(call, x.number(), x.number().dtype, default_device()), dtype);
}

Tensor bitcast(Operand x, DType dtype) {
  const Call call("bitcast", x.line());
  const Tensor& input = call.input(x);
  if (input.dtype() == checked_type(call, dtype)) return input;
  if (ir::size_of(input.dtype()) != ir::size_of(dtype)) {
    call.refuse("the elements of {} differ in size from {}", describe(input), ir::name(dtype));
  }
  if (input.dtype() == DType::Bool || dtype == DType::Bool) {
    call.refuse("it is not defined on bool: {} to {}", describe(input), ir::name(dtype));
  }
  return call.record({.op = ir::Op::Bitcast, .dtype = dtype, .shape = input.shape()}, input);
}

Tensor to(Operand x, Device device) {
  const Call call("to", x.line());
  if (x.is_number()) return constant(call, x.number(), default_type(x.number().dtype), device);
  const Tensor& input = call.input(x);
  if (input.device() == device) return input;
  // A program has one device, wherever its parts are while it is recorded.
  const bool is_in_program = runtime::is_captured(*input.value()) || runtime::is_capture_device(device.context());
  if (is_in_program && runtime::Capture::active() != nullptr) return input;
  Tensor moved = moved_to(call, input, device);
  std::vector<History::Input> source(1);
  source[0].history = input.history();
  const auto move_back = [home = input.device()](const std::shared_ptr<History>&,
                                                 const std::vector<Tensor>& gradients) {
    return std::vector{to(gradients[0], home)};
  };
  attach_rule({&moved, 1}, std::move(source), move_back, call.origin());
  return moved;
}

}  // namespace ingot
