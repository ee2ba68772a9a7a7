// Facts about element types and shapes.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>

#include "ingot/dims.hpp"
#include "ingot/dtype.hpp"

namespace ingot::ir {

/// The most elements that a tensor, or a view, may have.
inline constexpr std::int64_t max_elements = std::int64_t{1} << 56;

constexpr bool is_float(DType t) { return t >= DType::F8E4M3; }
constexpr bool is_half(DType t) { return t == DType::F16 || t == DType::BF16; }
constexpr bool is_fp8(DType t) { return t == DType::F8E4M3 || t == DType::F8E5M2; }
constexpr bool is_signed(DType t) { return t >= DType::I8 && t <= DType::I64; }
constexpr bool is_unsigned(DType t) { return t >= DType::U8 && t <= DType::U64; }
constexpr bool is_integer(DType t) { return is_signed(t) || is_unsigned(t); }

/// Bytes in memory. A Bool is one byte, holding 0 or 1.
constexpr int size_of(DType t) {
  constexpr std::array sizes{1, 1, 2, 4, 8, 1, 2, 4, 8, 1, 1, 2, 2, 4, 8};
  return sizes[static_cast<std::size_t>(t)];
}

inline std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

/// The product of the extents after `axis`: its row-major stride.
inline std::int64_t stride_of(const Shape& shape, int axis) {
  std::int64_t stride = 1;
  for (const auto* extent = shape.begin() + axis + 1; extent < shape.end(); ++extent) stride *= *extent;
  return stride;
}

inline Shape with_extent(Shape shape, int axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t multiple) { return ceil_div(a, multiple) * multiple; }

std::string_view name(DType dtype);                      ///< "bf16"
std::string to_string(const Dims& dims);                 ///< "[2, 3]"
std::string to_string(DType dtype, const Shape& shape);  ///< "f32[2, 3]"

}  // namespace ingot::ir
