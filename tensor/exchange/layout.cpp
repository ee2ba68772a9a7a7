#include "tensor/exchange/layout.hpp"

#include <algorithm>
#include <bit>

#include "ingot/views.hpp"
#include "runtime/capture.hpp"
#include "runtime/context.hpp"
#include "tensor/checks.hpp"
#include "tensor/primitives.hpp"

namespace ingot {
namespace {

using ir::Op;

void check_device(const Call& call, Device device) {
  device.context().require_usable();
  if (runtime::is_capture_device(device.context())) call.refuse("the capture device has no memory");
  if (device.context().hardware().addresses() != runtime::Hardware::Addresses::Opaque) return;
  call.fail(Error::Kind::Unsupported, "{} cannot share memory: copy it with from_bytes or copy_to", device.name());
}

/// Splits the last axis, which runs through memory, into one with this stride and the `rest` that each element starts.
Tensor split_off(const Call& call, const Tensor& x, std::int64_t extent, std::int64_t stride, std::int64_t rest) {
  const auto last = static_cast<std::uint8_t>(x.rank() - 1);
  const Shape shape = spliced(x.shape(), last, 1, {extent, rest});
  check_shape(call, shape);
  if (stride == rest) return reshaped(call, x, shape);
  return call.record({.op = Op::Unfold, .dtype = x.dtype(), .axis = last, .start = 1, .step = stride, .shape = shape},
                     x);
}

}  // namespace

bool FlatLayout::is_dense(const Shape& shape) const {
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] > 1 && layout.strides[axis] != ir::stride_of(shape, axis)) return false;
  }
  return layout.offset == 0;
}

FlatLayout checked_layout(const Call& call, const Buffer& buffer) {
  const auto& [data, shape, dtype, device, given_strides] = buffer;
  check_device(call, device);
  check_shape(call, shape);
  const std::int64_t element = ir::size_of(checked_type(call, dtype));
  if (!given_strides.empty() && given_strides.size() != shape.size()) {
    call.refuse("the strides {} do not suit {}", ir::to_string(given_strides), ir::to_string(dtype, shape));
  }
  if (ir::element_count(shape) == 0) return {};
  const auto address = std::bit_cast<std::intptr_t>(data);
  if (address == 0) call.refuse("the address of {} is null", ir::to_string(dtype, shape));
  if (address % element != 0) call.refuse("the address {} is not aligned for {}", data, ir::name(dtype));

  Dims strides = given_strides.empty() ? ir::row_major_strides(shape) : given_strides;
  __int128_t lowest = 0, highest = 0;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
    (strides[axis] < 0 ? lowest : highest) += __int128_t{shape[axis] - 1} * strides[axis];
  }
  if (highest - lowest >= ir::max_elements) call.refuse("the strides {} reach too far", ir::to_string(given_strides));
  const std::intptr_t first = address + static_cast<std::int64_t>(lowest) * element;
  const std::intptr_t start = first - first % std::max<std::int64_t>(element, device.context().hardware().alignment());
  const std::int64_t offset = (address - start) / element;
  return {std::bit_cast<void*>(start), offset + static_cast<std::int64_t>(highest) + 1, {strides, offset}};
}

std::vector<int> moving_axes(const ir::Strided& layout) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(layout.strides); ++axis) {
    if (layout.strides[axis] != 0) axes.push_back(axis);
  }
  std::ranges::stable_sort(axes, std::greater(), [&](int axis) { return std::abs(layout.strides[axis]); });
  return axes;
}

Tensor view_as(const Call& call, const Tensor& flat, const Shape& shape, const ir::Strided& layout) {
  const std::vector<int> axes = moving_axes(layout);
  const auto reach = [&](int axis) { return (shape[axis] - 1) * std::abs(layout.strides[axis]); };
  std::int64_t first = layout.offset, rest = 1;
  Dims backwards;
  for (const int axis : axes) {
    rest += reach(axis);
    if (layout.strides[axis] > 0) continue;
    first -= reach(axis);
    backwards.push_back(axis);
  }
  Tensor view = slice(flat, 0, {first, first + rest});
  for (const int axis : axes) {
    const std::int64_t stride = std::abs(layout.strides[axis]);
    rest -= reach(axis);
    view = axis == axes.back() ? slice(view, -1, {.step = stride}) : split_off(call, view, shape[axis], stride, rest);
  }

  Dims order;
  Shape unrepeated = shape;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (const auto place = std::ranges::find(axes, axis); place != axes.end()) {
      order.push_back(place - axes.begin());
    } else {
      unrepeated[axis] = 1;
    }
  }
  view = reshaped(call, axes.empty() ? view : permute(view, order), unrepeated);
  return broadcasted(call, backwards.empty() ? view : flip(view, backwards), shape);
}

}  // namespace ingot
