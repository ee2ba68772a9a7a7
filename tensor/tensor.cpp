// The handle: its properties, reading it, and evaluating it.
#include "ingot/tensor.hpp"

#include "tensor/host_data.hpp"
#include "tensor/primitives.hpp"
#include "tensor/promotion.hpp"

namespace ingot {
namespace {

const runtime::Value& held(const runtime::Value* value, const char* property) {
  if (value == nullptr) {
    fail(Error::Kind::Argument, "{}: the tensor holds nothing: it was default-constructed or moved from", property);
  }
  return *value;
}

void evaluate(std::span<const Tensor> tensors, Caller caller) {
  const Call call("eval", caller.line);
  // A short list stays on the stack, so that a steady loop leaves the heap alone.
  constexpr std::size_t usual_count = 32;
  std::array<runtime::Value*, usual_count> few{};
  std::vector<runtime::Value*> many(tensors.size() > usual_count ? tensors.size() : 0);
  const std::span values(many.empty() ? few.data() : many.data(), tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) values[i] = call.input(tensors[i]).value();
  runtime::evaluate(values);
}

}  // namespace

Tensor::Tensor(const Tensor& other) noexcept : history_(other.history_), value_(other.value_) {
  if (value_ != nullptr) runtime::retain(value_);
}

Tensor Tensor::with_history(std::shared_ptr<detail::History> history) const {
  if (value_ == nullptr) return {};
  runtime::retain(value_);
  Tensor tensor = adopt(value_);
  tensor.history_ = std::move(history);
  return tensor;
}

void Tensor::release(runtime::Value* value) noexcept { runtime::release(value); }

const Shape& Tensor::shape() const& { return held(value_, "shape").primitive.shape; }
int Tensor::rank() const { return held(value_, "rank").primitive.rank(); }
std::int64_t Tensor::size() const { return held(value_, "size").primitive.size(); }
DType Tensor::dtype() const { return held(value_, "dtype").primitive.dtype; }
Device Tensor::device() const { return Device(*held(value_, "device").context); }

std::size_t Tensor::prepare_read(const char* operation, Caller caller) const {
  runtime::evaluate(std::array{readable({operation, caller.line}, *this).value()});
  return static_cast<std::size_t>(size());
}

void Tensor::read_bytes(const char* operation, DType as, std::span<std::byte> out, Caller caller) const {
  const Call call(operation, caller.line);
  const std::int64_t room = std::ssize(out) / ir::size_of(as);
  if (readable(call, *this).size() != room) call.refuse("{} has {} elements, not {}", describe(*this), size(), room);
  if (as == dtype()) return runtime::read(*value_, out);
  // On the host, since a cast on the device would cost a compile and a launch.
  convert_elements(download(call, *this).span(), dtype(), out, as);
}

void Operand::hold_number() const {
  owned_ = constant(Call("tensor", line_), number_, default_type(number_.dtype), default_device());
}

void eval(const Tensor& tensor, Caller caller) { evaluate({&tensor, 1}, caller); }
void eval(std::initializer_list<Tensor> tensors, Caller caller) { evaluate(tensors, caller); }
void eval(const std::vector<Tensor>& tensors, Caller caller) { evaluate(tensors, caller); }

}  // namespace ingot
