#include "runtime/derived.hpp"

#include <memory>
#include <tuple>

#include "ingot/error.hpp"
#include "runtime/capture.hpp"
#include "runtime/context.hpp"

namespace ingot::runtime {
namespace {

Value* find(const Derived* link, ir::Hash key) {
  while (link != nullptr && link->key != key) link = link->next;
  return link != nullptr ? link->value : nullptr;
}

Reference computed_aside(Context& context, const std::function<Value*()>& record) try {
  const SideStream aside(context);
  const DeviceScope scope{Device(context)};  // a program that is being recorded gets the result as a constant
  Reference value(record());
  evaluate(std::array{value.get()});
  return value;
} catch (const Error&) {
  return nullptr;  // The caller does without, and whoever reads its result learns of what still fails.
}

// Of threads that race, one adds its value and the others take that.
Value* added(Value& source, ir::Hash key, Reference value) {
  auto link = std::make_unique<Derived>(Derived{key, value.get(), source.derived.load(std::memory_order_acquire)});
  do {
    if (Value* known = find(link->next, key)) return known;
  } while (!source.derived.compare_exchange_weak(link->next, link.get(), std::memory_order_acq_rel));
  std::ignore = link.release();
  return value.release();
}

}  // namespace

Reference kept_with(Value& source, ir::Hash key, const std::function<Reference()>& make) {
  if (Value* known = find(source.derived.load(std::memory_order_acquire), key)) return retained(*known);
  Reference made = make();
  if (made == nullptr || made.get() == &source) return nullptr;
  return retained(*added(source, key, std::move(made)));
}

Value* derived(Value& source, ir::Hash key, const std::function<Value*()>& record) {
  if (!source.is_stored() || is_capture_device(*source.context)) return nullptr;
  if (source.buffer && source.buffer.is_borrowed()) return nullptr;  // its owner may change it
  return kept_with(source, key, [&] { return computed_aside(*source.context, record); }).release();
}

}  // namespace ingot::runtime
