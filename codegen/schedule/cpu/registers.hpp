// Arithmetic on whole vector registers.
#pragma once
#include "codegen/kir/builder.hpp"
#include "ir/target.hpp"

namespace ingot::codegen::cpu {

/// Constants that are added to a 64-bit index become part of the address, and take no register.
inline kir::Value wide(kir::Builder& b, kir::Value index) { return b.cast(index, DType::I64); }

/// `left * right + sum`, in one instruction where the target has one.
kir::Value multiply_add(kir::Builder& b, const ir::Target& target, kir::Value left, kir::Value right, kir::Value sum);

/// Transposes a power of two of vectors. If they are fewer than their lanes, each result holds several short rows.
kir::Values transpose(kir::Builder& b, const kir::Values& rows);

/// Sums the lanes of each vector, of which there are a power of two. The result has a lane for each.
kir::Value sum_lanes(kir::Builder& b, kir::Values vectors);

}  // namespace ingot::codegen::cpu
