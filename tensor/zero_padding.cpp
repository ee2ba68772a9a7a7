#include "tensor/zero_padding.hpp"

#include <algorithm>

#include "ingot/views.hpp"
#include "tensor/primitives.hpp"

namespace ingot {

Tensor zero_padded(const Tensor& x, int axis, std::int64_t before, std::int64_t after) {
  Dims none;
  while (std::ssize(none) < x.rank()) none.push_back(0);
  const auto widths = [&](std::int64_t width) { return with_extent(none, axis, std::max<std::int64_t>(width, 0)); };
  const Tensor padded = pad(x, widths(before), widths(after), literal(0));
  const std::int64_t start = std::max<std::int64_t>(-before, 0);
  return slice(padded, axis, {start, start + before + x.shape()[axis] + after});
}

Tensor spaced(const Call& call, const Tensor& x, int axis, std::int64_t run, std::int64_t period) {
  if (run == period) return x;
  const Shape& shape = x.shape();
  const std::int64_t runs = shape[axis] / run;
  const auto [split, within] = with_new_axis(with_extent(shape, axis, runs), axis + 1);
  const Tensor apart = zero_padded(reshaped(call, x, with_extent(split, within, run)), within, 0, period - run);
  return reshaped(call, apart, with_extent(shape, axis, runs * period));
}

}  // namespace ingot
