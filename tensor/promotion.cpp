#include "tensor/promotion.hpp"

#include <algorithm>

#include "ir/scalar.hpp"

namespace ingot {
namespace {

std::optional<DType> signed_type_that_holds(DType unsigned_type) {
  switch (unsigned_type) {
    case DType::U8: return DType::I16;
    case DType::U16: return DType::I32;
    case DType::U32: return DType::I64;
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<DType> promote(DType a, DType b) {
  // DType lists Bool, then signed, unsigned and float types, each from narrow to wide.
  const auto [low, high] = std::minmax(a, b);
  if (low == DType::F16 && high == DType::BF16) return DType::F32;
  if (ir::is_fp8(high) && low != high && low != DType::Bool) return DType::F32;
  if (!ir::is_signed(low) || !ir::is_unsigned(high)) return high;
  const std::optional<DType> holder = signed_type_that_holds(high);
  return holder ? std::max(low, *holder) : holder;
}

bool fits(const Number& number, DType dtype) {
  if (!ir::is_integer(dtype) || !ir::is_integer(number.dtype)) return true;
  if (number.dtype == DType::U64) return dtype == DType::U64;
  const auto value = static_cast<std::int64_t>(number.bits);
  if (value < 0 && ir::is_unsigned(dtype)) return false;
  return ir::to_integer(ir::from_integer(value, dtype), dtype) == value;
}

bool broadcast_with(Shape& shape, const Shape& other) {
  if (shape.size() < other.size()) {
    const Shape shorter = std::exchange(shape, other);
    return broadcast_with(shape, shorter);
  }
  for (auto axis = -std::ssize(other); const std::int64_t extent : other) {
    std::int64_t& joint = shape[axis++];
    if (joint == 1) joint = extent;
    if (extent != 1 && extent != joint) return false;
  }
  return true;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  Shape joint = to;
  return broadcast_with(joint, from) && joint == to;
}

}  // namespace ingot
