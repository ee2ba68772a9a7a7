// Tensors whose elements come round again: rolled, tiled or repeated.
#include <algorithm>

#include "ingot/manipulation.hpp"
#include "ingot/scans.hpp"
#include "ingot/searching.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"
#include "tensor/indexing.hpp"

namespace ingot {
namespace {

Tensor rolled(const Tensor& x, std::int64_t shift, int axis) {
  if (x.size() == 0) return x;
  const std::int64_t cut = -(shift % x.shape()[axis]);
  return concat({slice(x, axis, {cut}), slice(x, axis, {0, cut})}, axis);
}

/// Repeats each block of the axes from `first` on, which makes `axis` so many times longer.
Tensor repeated(const Call& call, const Tensor& x, int axis, int first, std::int64_t times) {
  if (times < 0) call.refuse("the count {} is negative", times);
  if (times == 1) return x;
  check_shape(call, {x.shape()[axis], times});
  const Shape shape = with_extent(x.shape(), axis, x.shape()[axis] * times);
  check_shape(call, shape);
  const auto [once, copies] = with_new_axis(x.shape(), first);
  return reshaped(call, broadcasted(call, reshaped(call, x, once), with_extent(once, copies, times)), shape);
}

Tensor repeated_unevenly(const Call& call, const Tensor& x, int axis, const Tensor& counts) {
  const std::int64_t extent = x.shape()[axis];
  if (counts.shape() != Shape{extent}) {
    call.refuse("the counts {} are not one for each place along axis {} of {}", describe(counts), axis, describe(x));
  }
  if (extent == 0) return x;
  const Tensor ends = cumsum(counts, 0);
  // A total that wraps passes through the negative numbers.
  const auto facts = stack({min(counts), min(ends), max(ends)}).to_vector<std::int64_t>();
  if (facts[0] < 0) call.refuse("the count {} is negative", facts[0]);
  if (facts[1] < 0 || facts[2] > ir::max_elements) call.refuse("the counts add up to more than 2^56");
  return take(x, searchsorted(ends, iota(call, facts[2], x.device()), Side::Right), axis);
}

}  // namespace

Tensor roll(Operand x, Dims shifts, Dims axes) {
  const Composite call("roll", x.line());
  Tensor result = call.input(x);
  if (shifts.size() != 1 && shifts.size() != axes.size()) {
    call.refuse("the shifts {} and the axes {} differ in number", ir::to_string(shifts), ir::to_string(axes));
  }
  for (int i = 0; i < std::ssize(axes); ++i) {
    result = rolled(result, shifts[shifts.size() == 1 ? 0 : i], checked_axis(call, result, axes[i]));
  }
  return result;
}

Tensor roll(Operand x, std::int64_t shift) {
  return composite("roll", x, [&](const Tensor& v) { return reshape(rolled(flatten(v), shift, 0), v.shape()); });
}

Tensor tile(Operand x, Dims repetitions) {
  const Call call("tile", x.line());
  const auto count = static_cast<int>(repetitions.size());
  const int added = std::max(count - call.input(x).rank(), 0);
  Tensor result = reshaped(call, x.tensor(), spliced(x.tensor().shape(), 0, 0, unit_shape(added)));
  for (int axis = result.rank() - count; const std::int64_t times : repetitions) {
    result = repeated(call, result, axis, axis, times);
    ++axis;
  }
  return result;
}

Tensor repeat(Operand x, Operand repeats, std::optional<int> axis) {
  const Composite call("repeat", x.line());
  const Tensor input = axis ? call.input(x) : flatten(call.input(x));
  const int along = checked_axis(call, input, axis.value_or(0));
  const DType dtype = repeats.is_number() ? repeats.number().dtype : call.input(repeats).dtype();
  if (!ir::is_integer(dtype)) call.refuse("the counts must be integers, not {}", describe(repeats));
  const Tensor counts = astype(checked_indices(call, input, repeats), DType::I64);
  if (counts.size() != 1) return repeated_unevenly(call, input, along, counts);
  const std::int64_t times = repeats.is_number() && dtype == DType::I64
                                 ? static_cast<std::int64_t>(repeats.number().bits)
                                 : counts.item<std::int64_t>();
  return repeated(call, input, along, along + 1, times);
}

}  // namespace ingot
