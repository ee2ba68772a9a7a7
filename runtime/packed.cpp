#include "runtime/packed.hpp"

#include "runtime/capture.hpp"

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
  for (Value* part : value->packed->parts()) {
    retain(part);
    if (value->context == nullptr || is_captured(*part)) value->context = part->context;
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
