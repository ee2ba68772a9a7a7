// Facts about schemes, and the types and shapes that their parts have.
#pragma once
#include <array>
#include <string>
#include <string_view>

#include "ingot/quantization.hpp"
#include "ir/types.hpp"

namespace ingot::quantized {

// In the order of their enums. Files use these names too.
inline constexpr auto format_names = std::to_array<std::string_view>({"i8", "i4", "i2", "f8e4m3", "f8e5m2", "f4e2m1"});
inline constexpr auto scale_names = std::to_array<std::string_view>({"f32", "f16", "bf16", "e4m3", "e8m0"});
inline constexpr auto granularity_names = std::to_array<std::string_view>({"tensor", "axis", "block"});

constexpr bool is_integer(Format format) { return format <= Format::I2; }
constexpr int bits_of(Format format) { return std::array{8, 4, 2, 8, 8, 4}[static_cast<std::size_t>(format)]; }
/// How many codes an element of the values holds.
constexpr int codes_per_value(Format format) { return bits_of(format) == 8 ? 1 : 32 / bits_of(format); }

DType values_type(const Scheme& scheme);
DType scales_type(const Scheme& scheme);
Shape values_shape(const Scheme& scheme, const Shape& shape);
Shape scales_shape(const Scheme& scheme, const Shape& shape);

/// Why no such tensor can have this scheme; empty if one can.
std::string scheme_problem(const Scheme& scheme, DType dtype, const Shape& shape);
/// With its axis counted from the front, and zeros for what its granularity does not use.
Scheme normalized(Scheme scheme, int rank);

std::string to_string(const Scheme& scheme);

}  // namespace ingot::quantized
