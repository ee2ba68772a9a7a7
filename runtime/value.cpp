#include "runtime/value.hpp"

#include "runtime/derived.hpp"
#include "runtime/packed.hpp"
#include "runtime/stream.hpp"

namespace ingot::runtime {

void destroy(Value* value) noexcept {
  value->next = nullptr;
  for (Value* dead = value; dead != nullptr;) {
    value = std::exchange(dead, dead->next);
    if (const std::unique_ptr<Packed> packed{value->packed}) {
      for (Value* part : packed->parts()) {
        if (drop_reference(part)) part->next = std::exchange(dead, part);
      }
      delete value;
      continue;
    }
    for (Value*& operand : value->operands) {
      if (operand != nullptr && drop_reference(operand)) operand->next = std::exchange(dead, operand);
      operand = nullptr;
    }
    while (const std::unique_ptr<Derived> kept{value->derived.load(std::memory_order_relaxed)}) {
      value->derived.store(kept->next, std::memory_order_relaxed);
      if (drop_reference(kept->value)) kept->value->next = std::exchange(dead, kept->value);
    }
    value->buffer = {};
    value->checks.reset();
    value->stream->arena().give_back(value);
  }
}

}  // namespace ingot::runtime
