#include "runtime/record.hpp"

#include <algorithm>

#include "ir/fail.hpp"
#include "ir/fp8.hpp"
#include "ir/origin.hpp"
#include "runtime/calls/rules.hpp"
#include "runtime/capture.hpp"
#include "runtime/context.hpp"
#include "runtime/packed.hpp"
#include "runtime/sharing.hpp"
#include "runtime/stream.hpp"
#include "runtime/transfer.hpp"

namespace ingot::runtime {
namespace {

// Here rather than in each operation, so that no formula can miss it.
void check_takes_fp8(const ir::Primitive& primitive, DType dtype) {
  if (ir::takes_fp8(primitive.op)) return;
  fail(Error::Kind::Argument, "{}: it is not defined on {}, which is only for storage: convert with astype() ({})",
       primitive.origin.operation, ir::name(dtype), ir::place_of(primitive.origin));
}

void throw_if_spoiled(const Value& value) {
  if (!value.checks) return;
  if (!value.checks->is_resolved()) value.context->checks.resolve();
  if (const Error* error = value.checks->error(value.node)) throw *error;
}

/// A download waits for the work that checks depend on, so putting it first saves a round trip to the device.
bool should_download_early(const Value& value, std::size_t bytes) {
  if (!value.checks || value.checks->is_resolved() || bytes == 0) return false;
  // Past these, one more copy costs more than one more wait.
  constexpr std::size_t most_bytes = 1 << 20, most_from_a_card = 4096;
  const Hardware::Addresses addresses = value.context->hardware().addresses();
  return addresses != Hardware::Addresses::Host &&
         bytes <= (addresses == Hardware::Addresses::Opaque ? most_bytes : most_from_a_card);
}

}  // namespace

Value* record(Context& context, const ir::Primitive& primitive, std::span<Value* const> operands) {
  if (!operands.empty() && ir::is_fp8(operands[0]->primitive.dtype)) [[unlikely]] {
    check_takes_fp8(primitive, operands[0]->primitive.dtype);
  }
  if (captures(context)) return record_captured(primitive, operands);
  for (const Value* operand : operands) {
    if (operand->context != &context) [[unlikely]]
      return record_across(context, primitive, operands);
  }
  if (primitive.size() == 0) return context.stream().adopt(primitive, {});
  if (Value* replaced = has_rules() ? record_by_rule(context, primitive, operands) : nullptr) return replaced;
  return context.stream().record(primitive, operands);
}

Value* upload(Context& context, DType dtype, const Shape& shape, std::span<const std::byte> data) {
  Stream& stream = context.stream();
  BufferRef buffer;
  if (!data.empty()) {
    buffer = allocate_for_upload(context, std::ssize(data));
    context.hardware().upload(buffer.memory(), data);
  }
  return stream.adopt({.dtype = dtype, .shape = shape}, std::move(buffer));
}

void evaluate(std::span<Value* const> values) {
  if (std::ranges::any_of(values, &Value::packed)) return evaluate(with_parts(values));
  for (const Value* value : values) {
    if (!value->is_stored() && !is_captured(*value)) value->stream->evaluate(values);
  }
}

void read(Value& value, std::span<std::byte> out) {
  Context& context = *value.context;
  context.require_usable();
  ensure(!is_captured(value), "a captured value is read");
  if (value.packed != nullptr) {
    const ir::Primitive& like = value.primitive;
    const ir::Primitive same{.op = ir::Op::Reshape, .dtype = like.dtype, .shape = like.shape, .origin = like.origin};
    const Reference elements(context.stream().record(same, std::array{&value}));
    return read(*elements, out);
  }
  evaluate(std::array{&value});
  if (should_download_early(value, out.size())) {
    std::vector<std::byte> early(out.size());  // a spoiled value must leave the caller's memory alone
    context.hardware().download(early, value.buffer.memory());
    throw_if_spoiled(value);
    std::ranges::copy(early, out.begin());
    return;
  }
  throw_if_spoiled(value);
  if (!out.empty()) context.hardware().download(out, value.buffer.memory());
}

Draw next_draw(Context& context) {
  if (Capture* capture = Capture::active()) return capture->next_draw();
  return context.advance_random(1);
}

}  // namespace ingot::runtime
