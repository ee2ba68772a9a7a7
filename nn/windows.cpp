#include "nn/windows.hpp"

#include <algorithm>

#include "ingot/manipulation.hpp"
#include "nn/checks.hpp"
#include "tensor/composite.hpp"

namespace ingot {

std::int64_t Sliding::count() const {
  const std::int64_t room = extent + 2 * padding - span() + (ceil ? stride - 1 : 0);
  if (room < 0) return 0;
  const std::int64_t steps = room / stride;
  const bool starts_past_end = ceil && steps * stride >= extent + padding;
  return starts_past_end ? steps : steps + 1;
}

std::vector<Sliding> checked_slidings(const Call& call, const Tensor& x, const Dims& window,
                                      const PoolOptions& options) {
  const int rank = checked_spatial_rank(call, x, window);
  const Dims size = checked_per_axis(call, "window", window, rank, 1);
  const Dims stride = checked_per_axis(call, "stride", options.stride.value_or(window), rank, 1);
  const Dims padding = checked_per_axis(call, "padding", options.padding, rank, 0);
  const Dims dilation = checked_per_axis(call, "dilation", options.dilation, rank, 1);
  std::vector<Sliding> slidings;
  for (int i = -rank; i < 0; ++i) {
    slidings.push_back({x.shape()[i], size[i], stride[i], padding[i], dilation[i], options.ceil});
    if (slidings.back().count() == 0) call.refuse("the window {} does not fit {}", ir::to_string(size), describe(x));
  }
  return slidings;
}

Tensor unfolded(const Call& call, const Tensor& x, int axis, const Sliding& sliding) {
  check_rank(call, x.rank() + 1);
  if (sliding.size == 1 && sliding.count() == x.shape()[axis])
    return reshaped(call, x, spliced(x.shape(), x.rank(), 0, {1}));
  const Shape shape = spliced(x.shape(), axis, 1, {sliding.count(), sliding.size});
  check_shape(call, shape);
  const Tensor view = call.record({.op = ir::Op::Unfold,
                                   .dtype = x.dtype(),
                                   .axis = static_cast<std::uint8_t>(axis),
                                   .start = sliding.dilation,
                                   .step = sliding.count() == 1 ? sliding.span() : sliding.stride,
                                   .shape = shape},
                                  x);
  return moveaxis(view, axis + 1, -1);
}

Tensor padded_for(const Tensor& x, const std::vector<Sliding>& slidings, const Number& fill) {
  const int first = x.rank() - static_cast<int>(slidings.size());
  Dims before, after;
  for (int axis = 0; axis < x.rank(); ++axis) {
    before.push_back(axis < first ? 0 : slidings[axis - first].padding);
    after.push_back(axis < first ? 0 : std::max<std::int64_t>(slidings[axis - first].overhang(), 0));
  }
  return pad(x, before, after, fill);
}

Tensor windows_of(const Call& call, const Tensor& x, const std::vector<Sliding>& slidings, const Number& fill) {
  Tensor windows = padded_for(x, slidings, fill);
  for (int axis = x.rank() - static_cast<int>(slidings.size()); const Sliding& sliding : slidings) {
    windows = unfolded(call, windows, axis++, sliding);
  }
  return windows;
}

Tensor unfold(Operand x, int axis, std::int64_t size, std::int64_t step) {
  const Composite call("unfold", x.line());
  const Tensor& input = call.input(x);
  const int along = checked_axis(call, input, axis);
  const std::int64_t extent = input.shape()[along];
  if (step < 1) call.refuse("the step {} is not positive", step);
  if (size < 1 || size > extent) call.refuse("a window of {} does not fit axis {} of {}", size, axis, describe(input));
  return unfolded(call, input, along, {extent, size, step});
}

Tensor unfold(Operand x, Dims window, UnfoldOptions options) {
  const Composite call("unfold", x.line());
  const Tensor& input = call.input(x);
  const std::vector<Sliding> slidings = checked_slidings(
      call, input, window, {.stride = options.stride, .padding = options.padding, .dilation = options.dilation});
  const auto rank = static_cast<int>(slidings.size());
  if (input.rank() == rank) call.refuse("{} has no axis of channels", describe(input));
  const Tensor patches = flatten(windows_of(call, input, slidings, literal(0)), -rank);
  return flatten(transpose(flatten(patches, -rank - 1, -2)), -3, -2);
}

}  // namespace ingot
