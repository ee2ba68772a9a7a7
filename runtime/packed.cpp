#include "runtime/packed.hpp"

#include <algorithm>

#include "runtime/capture.hpp"
#include "runtime/context.hpp"
#include "runtime/sharing.hpp"

namespace ingot::runtime {

Value* make_packed(Packed packed, const ir::Origin& origin) {
  const ir::Node& stored = packed.encoding->expression.nodes.back();
  auto value = std::make_unique<Value>();
  value->primitive = {.op = ir::Op::Permute,
                      .dtype = stored.dtype,
                      .bits = ir::permutation_bits(packed.order),
                      .shape = stored.shape,
                      .origin = origin};
  for (int axis = 0; const std::int64_t from : packed.order) value->primitive.shape[axis++] = stored.shape[from];
  value->packed = new Packed(std::move(packed));
  const std::span<Value* const> parts = value->packed->parts();
  const auto captured = std::ranges::find_if(parts, [](const Value* part) { return is_captured(*part); });
  Context& context = captured != parts.end() ? *(*captured)->context : device_for(*parts[0]->context, parts);
  value->context = &context;
  for (Value*& part : std::span(value->packed->slots).first(parts.size())) {
    const bool is_on_the_card = &part->context->card() == &context.card();  // a captured value's need not be
    part = (is_on_the_card ? shared_with(*part, context) : retained(*part)).release();
  }
  return value.release();
}

std::vector<Value*> with_parts(std::span<Value* const> values) {
  std::vector<Value*> result;
  for (Value* const& value : values) {
    const auto parts = value->packed != nullptr ? value->packed->parts() : std::span(&value, 1);
    result.insert(result.end(), parts.begin(), parts.end());
  }
  return result;
}

}  // namespace ingot::runtime
