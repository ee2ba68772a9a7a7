// A user's Buffer as ingot addresses it: through a flat array that starts at an aligned address.
#pragma once
#include "ingot/exchange.hpp"
#include "ir/strides.hpp"
#include "tensor/call.hpp"

namespace ingot {

/// The array may begin before the user's memory. Nothing touches the elements that the layout does not name.
struct FlatLayout {
  void* memory = nullptr;
  std::int64_t size = 0;  ///< none if the buffer is empty
  ir::Strided layout;     ///< an axis with one element has the stride 0

  bool is_dense(const Shape& shape) const;  ///< and row-major, from the array's start
};

/// Refuses a buffer that its device cannot use.
FlatLayout checked_layout(const Call& call, const Buffer& buffer);

/// The axes with more than one element and a stride, the longest stride first.
std::vector<int> moving_axes(const ir::Strided& layout);

/// The elements that a layout names, as a view of a flat tensor.
Tensor view_as(const Call& call, const Tensor& flat, const Shape& shape, const ir::Strided& layout);

}  // namespace ingot
