#include "runtime/transfer.hpp"

#include "runtime/context.hpp"
#include "runtime/loans.hpp"
#include "runtime/stream.hpp"

namespace ingot::runtime {
namespace {

/// The context's queue is ordered after the source's work. Whatever turns out to spoil that spoils the result too.
Reference adopt_like(const Value& source, Context& context, BufferRef buffer) {
  Reference value(
      context.stream().adopt({.dtype = source.primitive.dtype, .shape = source.primitive.shape}, std::move(buffer)));
  value->checks = source.checks;
  value->node = source.node;
  if (source.checks && !source.checks->is_resolved()) context.checks.add(source.checks);
  return value;
}

bool is_on_host(const Hardware& hardware) { return hardware.addresses() == Hardware::Addresses::Host; }

}  // namespace

BufferRef allocate_for_upload(Context& context, std::int64_t bytes) {
  try {
    return context.pool.allocate(bytes);
  } catch (const Error&) {
    context.stream().try_flush();
    return context.pool.allocate(bytes);
  }
}

// As a loan, the memory is never written, and goes back to its pool only when this queue is done with it.
Reference alias(Value& source, Context& context) {
  context.require_usable();
  evaluate(std::array{&source});
  if (!source.buffer) return adopt_like(source, context, {});
  context.hardware().follow(source.context->hardware());
  return adopt_like(
      source, context,
      borrow_memory(context, source.buffer.memory(), source.primitive.bytes(), [kept = source.buffer] {}));
}

Reference copy_directly(Value& source, Context& context) {
  Hardware &from = source.context->hardware(), &to = context.hardware();
  const bool may_be_peers = from.addresses() == to.addresses() && to.addresses() != Hardware::Addresses::Opaque;
  if (source.primitive.size() == 0 || !(may_be_peers || is_on_host(from) || is_on_host(to))) return nullptr;
  source.context->require_usable();
  context.require_usable();
  evaluate(std::array{&source});
  BufferRef buffer = allocate_for_upload(context, source.primitive.bytes());
  const auto bytes = static_cast<std::size_t>(source.primitive.bytes());
  if (is_on_host(to)) {
    to.wait();
    read(source, {static_cast<std::byte*>(buffer.memory()), bytes});
  } else if (is_on_host(from)) {
    read(source, {});  // throws if it is spoiled
    from.wait();
    to.upload(buffer.memory(), {static_cast<const std::byte*>(source.buffer.memory()), bytes});
  } else if (!to.copy_from(from, buffer.memory(), source.buffer.memory(), bytes)) {
    return nullptr;
  }
  return adopt_like(source, context, std::move(buffer));
}

}  // namespace ingot::runtime
