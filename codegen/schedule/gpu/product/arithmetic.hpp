// Multiplying without a matrix unit.
#pragma once
#include "codegen/schedule/product.hpp"

namespace ingot::codegen::gpu {

inline kir::Value multiply_add(kir::Builder& b, kir::Value x, kir::Value y, kir::Value sum) {
  return ir::is_float(b.type(sum).dtype) ? b.apply(ir::Op::Fma, {x, y, sum}) : b.add(b.mul(x, y), sum);
}

}  // namespace ingot::codegen::gpu
