// The pass for targets that have no 8-bit floats.
#pragma once
#include "codegen/kir/kernel.hpp"

namespace ingot::codegen {

/// Afterwards they are U8, in values and in memory, and their casts are integer operations to and from F32. Assumes
/// that they are only moved, selected, cast and bitcast.
kir::Kernel expand_fp8(const kir::Kernel& kernel);

}  // namespace ingot::codegen
