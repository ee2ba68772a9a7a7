// Multiplying without a matrix unit.
#pragma once
#include "codegen/schedule/product.hpp"

namespace ingot::codegen::gpu {

/// Narrow integers wrap just as well at the end, and GPUs have no quicker arithmetic for them.
inline DType working_type(const Product& product) {
  return ir::size_of(product.sum_type) < 4 ? DType::I32 : product.sum_type;
}

inline kir::Value multiply_add(kir::Builder& b, kir::Value x, kir::Value y, kir::Value sum) {
  return ir::is_float(b.type(sum).dtype) ? b.apply(ir::Op::Fma, {x, y, sum}) : b.add(b.mul(x, y), sum);
}

}  // namespace ingot::codegen::gpu
