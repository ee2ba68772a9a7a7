#include "tensor/indexing.hpp"

#include <algorithm>
#include <limits>

#include "tensor/checks.hpp"
#include "tensor/composite.hpp"

namespace ingot {

Tensor checked_indices(const Call& call, const Tensor& x, const Operand& indices) {
  const DType dtype = indices.is_number() ? indices.number().dtype : call.input(indices).dtype();
  if (!ir::is_integer(dtype)) call.refuse("the indices must be integers, not {}", describe(indices));
  const Tensor given = as_tensor(call, indices, dtype, x.device());
  check_same_device(call, x, given);
  // A plain cast would turn a huge index into a negative one, which wraps into range.
  if (dtype == DType::U64) return astype(minimum(given, literal(std::numeric_limits<std::int64_t>::max())), DType::I64);
  return astype(given, dtype == DType::I64 || dtype == DType::U32 ? DType::I64 : DType::I32);
}

Progression checked_slice(const Call& call, const Tensor& x, int axis, const Slice& range) {
  if (range.step == 0) call.refuse("the step along axis {} of {} is 0", axis, describe(x));
  const std::int64_t extent = x.shape()[axis];
  // Going backwards, the places run from the last element to just before the first.
  const bool forwards = range.step > 0;
  const std::int64_t lowest = forwards ? 0 : -1;
  const std::int64_t highest = lowest + extent;
  const auto place = [&](std::int64_t index) {
    return std::clamp(index < 0 ? index + extent : index, lowest, highest);
  };
  const std::int64_t start = range.start ? place(*range.start) : (forwards ? lowest : highest);
  const std::int64_t stop = range.stop ? place(*range.stop) : (forwards ? highest : lowest);
  const bool is_empty = forwards ? start >= stop : start <= stop;
  const std::int64_t length = is_empty ? 0 : (stop - start - (forwards ? 1 : -1)) / range.step + 1;
  return {start, length > 1 ? range.step : 1, length};
}

Tensor counted_along(const Call& call, const Tensor& x, int axis, std::int64_t length) {
  return iota(call, with_extent(unit_shape(x.rank()), axis, length), x.device());
}

Shape unit_shape(int rank) {
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) shape.push_back(1);
  return shape;
}

}  // namespace ingot
