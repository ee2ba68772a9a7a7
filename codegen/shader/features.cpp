#include "codegen/shader/features.hpp"

#include <fmt/core.h>

namespace ingot::codegen::shader {

// The binding stops compiling when a feature is added, which must then be added here too.
std::string binary_kind(const ir::Target& target, const Features& features) {
  const auto [f64, strict_floats, f16_casts, has_f16_subnormal_mode, rounding_widths, subnormal_widths, f32_atomics,
              wide_atomics, argument_bytes] = features;
  return fmt::format("{}-{}-{}x{}x{}-{:d}{:d}{:d}{:d}{:d}{:d}-{}-{}-{}", target.architecture, target.subgroup_size,
                     target.matrix.rows, target.matrix.columns, target.matrix.depth, f64, strict_floats, f16_casts,
                     has_f16_subnormal_mode, f32_atomics, wide_atomics, rounding_widths, subnormal_widths,
                     argument_bytes);
}

}  // namespace ingot::codegen::shader
