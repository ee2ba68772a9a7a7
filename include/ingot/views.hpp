// Rearranging elements. Only `contiguous` costs anything before something reads through it. Negative axes count from
// the end.
#pragma once
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "ingot/operand.hpp"

namespace ingot {

/// start:stop:step, as in Python.
struct Slice {
  std::optional<std::int64_t> start = {}, stop = {};
  std::int64_t step = 1;
};

Tensor reshape(Operand x, Shape shape);  ///< One extent may be -1.
Tensor permute(Operand x, Dims axes);    ///< Result axis i is `axes[i]`.
Tensor transpose(Operand x, int a = -2, int b = -1);
Tensor broadcast_to(Operand x, Shape shape);
Tensor expand_dims(Operand x, int axis);
Tensor squeeze(Operand x, int axis);
Tensor squeeze(Operand, detail::EmptyBraces) = delete;  ///< It would mean axis 0. For none, write `Dims{}`.
Tensor flip(Operand x, Dims axes);
Tensor slice(Operand x, int axis, Slice range);
Tensor slice(Operand x, std::initializer_list<Slice> leading_axes);
/// Equal parts: their number must divide the extent.
std::vector<Tensor> split(Operand x, int parts, int axis = 0);

/// `before` and `after` have one entry for each axis.
Tensor pad(Operand x, Dims before, Dims after, Operand fill = 0);
Tensor concat(const std::vector<Tensor>& parts, int axis = 0, Caller = {});
Tensor stack(const std::vector<Tensor>& parts, int axis = 0, Caller = {});

/// Replaces `axis` by the axes of `indices`. Negative indices wrap; reading what depends on one out of range throws.
Tensor take(Operand x, Operand indices, int axis = 0);
/// `indices` has the rank of `x`, and the two broadcast on the other axes.
Tensor take_along_axis(Operand x, Operand indices, int axis);

/// The same value, stored in row-major order. Submits the work, as `eval` does.
Tensor contiguous(Operand x);

}  // namespace ingot
