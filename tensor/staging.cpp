#include <optional>

#include "ingot/memory.hpp"
#include "ingot/quantization.hpp"
#include "runtime/context.hpp"
#include "runtime/stream.hpp"
#include "runtime/transfer.hpp"
#include "tensor/checks.hpp"
#include "tensor/host_data.hpp"
#include "tensor/primitives.hpp"

namespace ingot {

struct StagingBuffer::State {
  /// What may turn out to have spoiled the tensor that was read.
  struct Doubt {
    std::shared_ptr<runtime::Checks> checks;
    ir::NodeId node;
  };

  State(const Call& call, runtime::Context& device, std::size_t size) : context(device) {
    auto* pinned = static_cast<std::byte*>(context.hardware().allocate_pinned(std::max<std::size_t>(size, 1)));
    memory = pinned != nullptr ? std::span(pinned, size) : plain.emplace(call, size).span();
  }

  ~State() {
    try {
      context.require_usable();
      wait_past_spoiled_read();
    } catch (const Error&) {
      return;  // the device has failed or is another process's, and so is its memory
    }
    if (!plain) context.hardware().release_pinned(memory.data());
  }

  void wait() {
    if (last_copy != nullptr) last_copy->wait();
    last_copy.reset();
  }

  /// A server tells only once that it could not compute a tensor. A device that has failed says so every time.
  void wait_past_spoiled_read() try { wait(); } catch (const Error&) {
    wait();
  }

  std::span<std::byte> room_for(const Call& call, DType dtype, const Shape& shape) const {
    const std::size_t bytes = byte_count(dtype, shape);
    if (bytes <= memory.size()) return memory.first(bytes);
    call.refuse("{} has {} bytes, and the staging buffer only {}", ir::to_string(dtype, shape), bytes, memory.size());
  }

  /// One queue keeps its copies in order by itself.
  void copy(runtime::Context& on, const auto& queue_copy) {
    on.require_usable();
    if (std::exchange(last_copier, &on) != &on) wait();
    queue_copy(on.hardware());
    last_copy = on.hardware().mark();
  }

  runtime::Context& context;
  std::optional<HostBytes> plain;
  std::span<std::byte> memory;
  runtime::Context* last_copier = nullptr;
  std::unique_ptr<runtime::Event> last_copy;
  Doubt doubt = {};
};

StagingBuffer::StagingBuffer(std::int64_t bytes, Device device, Caller caller) {
  const Call call("StagingBuffer", caller.line);
  if (bytes < 0) call.refuse("the size is negative: {}", bytes);
  device.context().require_usable();
  state_ = std::make_unique<State>(call, device.context(), static_cast<std::size_t>(bytes));
}

StagingBuffer::StagingBuffer(StagingBuffer&&) noexcept = default;
StagingBuffer& StagingBuffer::operator=(StagingBuffer&&) noexcept = default;
StagingBuffer::~StagingBuffer() = default;

StagingBuffer::State& StagingBuffer::state() const {
  if (state_ == nullptr) fail(Error::Kind::Argument, "the staging buffer holds nothing: it was moved from");
  return *state_;
}

std::int64_t StagingBuffer::size() const { return std::ssize(state().memory); }
bool StagingBuffer::is_pinned() const { return !state().plain; }
bool StagingBuffer::is_ready() const { return state().last_copy == nullptr || state_->last_copy->is_reached(); }

Tensor StagingBuffer::upload(const Shape& shape, DType dtype, Caller caller) {
  const Call call("upload", caller.line);
  check_shape(call, shape);
  const std::span<const std::byte> data = state().room_for(call, checked_type(call, dtype), shape);
  if (state_->doubt.checks) bytes();
  runtime::Context& context = state_->context;
  runtime::Stream& stream = context.stream();
  runtime::BufferRef buffer;
  if (!data.empty()) {
    buffer = runtime::allocate_for_upload(context, std::ssize(data));
    state_->copy(context, [&](runtime::Hardware& hardware) { hardware.queue_upload(buffer.memory(), data); });
  }
  const DType sent = dtype == DType::Bool ? DType::U8 : dtype;  // as any byte but zero is true
  return cast(call, Tensor::adopt(stream.adopt({.dtype = sent, .shape = shape}, std::move(buffer))), dtype);
}

void StagingBuffer::read(const Tensor& tensor, Caller caller) {
  const Call call("read", caller.line);
  const Tensor elements = dequantize({readable(call, tensor), caller.line});
  runtime::Value& value = *elements.value();
  const std::span<std::byte> room = state().room_for(call, tensor.dtype(), tensor.shape());
  if (&value.context->card() != &state_->context.card()) {
    call.refuse("{} is on {}, and the staging buffer is for {}", describe(tensor), value.context->name(),
                state_->context.name());
  }
  runtime::evaluate(std::array{&value});
  const auto queue_download = [&](runtime::Hardware& hardware) {
    hardware.queue_download(room, value.buffer.memory());
  };
  if (!room.empty()) state_->copy(*value.context, queue_download);
  state_->doubt = {value.checks, value.node};
}

std::span<std::byte> StagingBuffer::bytes() {
  state().wait();
  if (const auto [checks, node] = std::exchange(state_->doubt, {}); checks != nullptr) {
    checks->resolve_when_done();
    if (const Error* error = checks->error(node)) throw *error;
  }
  return state_->memory;
}

}  // namespace ingot
