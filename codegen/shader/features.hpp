// What a shader may rely on, beyond ir::Target. Both shading languages are lowered and printed by these.
#pragma once
#include <string>

#include "ir/target.hpp"

namespace ingot::codegen::shader {

struct Features {
  bool f64 = true;
  /// Whether the compiler can be told to keep NaNs, infinities, signed zeros and each operation's rounding.
  bool strict_floats = true;
  /// Conversions from and to F32 that round to even. Those of BF16 are never used: an H100's truncate.
  bool f16_casts = false;
  /// Whether those of F16 have to be told to keep subnormals.
  bool has_f16_subnormal_mode = false;
  /// The widths, as a mask, that must be told together how to round, and whether to keep subnormals.
  int rounding_widths = 16, subnormal_widths = 16;
  /// Atomic addition of F32, and atomic exchange of 64 bits.
  bool f32_atomics = false, wide_atomics = false;
  /// Of the arguments that travel with a launch itself. More go by way of memory.
  int max_inline_argument_bytes = 128;
};

/// All that a shader assumes beside its kernel.
std::string binary_kind(const ir::Target& target, const Features& features);

}  // namespace ingot::codegen::shader
