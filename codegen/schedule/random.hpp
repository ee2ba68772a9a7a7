#pragma once
#include "codegen/schedule/writer.hpp"

namespace ingot::codegen {

/// The elements of Op::RandomBits at `index`.
kir::Value random_bits(KernelWriter& writer, DType dtype, kir::Value seed, kir::Value draw, ir::Index index);

}  // namespace ingot::codegen
