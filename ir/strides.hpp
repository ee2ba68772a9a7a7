// Layouts in memory other than the row-major one.
#pragma once
#include <optional>

#include "ir/graph.hpp"

namespace ingot::ir {

/// Element (i, j, ...) lies at `offset + i * strides[0] + j * strides[1] + ...`.
struct Strided {
  Dims strides;
  std::int64_t offset = 0;
};

Dims row_major_strides(const Shape& shape);

/// The strides of a reshaped tensor, if each of its axes is still one run through memory.
std::optional<Dims> reshaped_strides(const Shape& from, const Dims& strides, const Shape& to);

/// The layout of a view, given the shape and layout of its operand. None if no strides describe it.
std::optional<Strided> viewed(const Primitive& view, const Shape& shape, const Strided& layout);

}  // namespace ingot::ir
