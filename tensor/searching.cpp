// Searches, and the results whose sizes depend on what they find.
#include "ingot/searching.hpp"

#include <algorithm>
#include <limits>

#include "ingot/manipulation.hpp"
#include "ingot/scans.hpp"
#include "ingot/sorting.hpp"
#include "ingot/updates.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"

namespace ingot {
namespace {

/// The positions of the true elements of a line. Waits for their number.
Tensor true_positions(const Call& call, const Tensor& mask) {
  if (mask.size() == 0) return iota(call, 0, mask.device());
  const bool is_short = mask.size() <= std::numeric_limits<std::int32_t>::max();
  const Tensor found = astype(cumsum(mask, 0), is_short ? DType::I32 : DType::I64);
  eval(found);
  const auto count = slice(found, 0, {-1}).item<std::int64_t>();
  // The false ones go to spare places: several, since a GPU's stores to one place take turns.
  constexpr std::int64_t spares = 4096;
  const Tensor positions = iota(call, mask.size(), mask.device());
  const Tensor places = where(mask, found - literal(1), count + (positions & literal(spares - 1)));
  const Tensor room = filled(call, count + std::min(spares, mask.size()), literal(0), DType::I64, mask.device());
  return slice(scatter(room, places, positions, 0), 0, {0, count});
}

/// In the order of `sort`, where NaN is last.
Tensor precedes(const Tensor& a, const Tensor& b) {
  const Tensor is_less = a < b;
  return ir::is_float(a.dtype()) || ir::is_float(b.dtype()) ? is_less || (isnan(b) && !isnan(a)) : is_less;
}

/// A bisection without branches, so that it is elementwise work. The operands have one rank.
Tensor bisected(const Call& call, const Tensor& sorted, const Tensor& values, Side side) {
  const auto lies_before = [&](const Tensor& place) {
    const Tensor element = take_along_axis(sorted, place, -1);
    return side == Side::Left ? precedes(element, values) : !precedes(values, element);
  };
  Tensor low = filled(call, values.shape(), literal(0), DType::I64, values.device());
  if (sorted.shape()[-1] == 0) return low;
  for (std::int64_t length = sorted.shape()[-1]; length > 1; length -= length / 2) {
    const Tensor middle = low + length / 2;
    low = where(lies_before(middle), middle, low);
  }
  return low + lies_before(low);
}

/// What the caller drops of this is never computed.
UniqueAll unique(const char* operation, const Operand& x) {
  const Composite call(operation, x.line());
  const Tensor line = flatten(call.input(x));
  const Tensor order = argsort(line);
  if (line.size() == 0) return {line, order, reshape(order, x.tensor().shape()), order};
  const Tensor sorted = take(line, order);
  const Tensor is_new = pad(slice(sorted, 0, {1}) != slice(sorted, 0, {0, -1}), 1, 0, literal(true));
  const Tensor starts = true_positions(call, is_new);
  const Tensor inverse = scatter(order, order, cumsum(is_new, 0) - literal(1), 0);
  return {take(sorted, starts), take(order, starts), reshape(inverse, x.tensor().shape()),
          diff(pad(starts, 0, 1, line.size()))};
}

}  // namespace

Tensor count_nonzero(Operand x, Dims axes, Reduce reduce) {
  return composite("count_nonzero", x, [&](const Tensor& v) { return sum(astype(v, DType::Bool), axes, reduce); });
}

std::vector<Tensor> nonzero(Operand x) {
  const Composite call("nonzero", x.line());
  const Tensor& input = call.input(x);
  if (input.rank() == 0) call.refuse("{} has no axes", describe(input));
  const Tensor positions = true_positions(call, flatten(astype(input, DType::Bool)));
  if (input.rank() == 1) return {positions};
  std::vector<Tensor> coordinates;
  coordinates.reserve(input.shape().size());
  for (int axis = 0; axis < input.rank(); ++axis) {
    coordinates.push_back(floor_divide(positions, ir::stride_of(input.shape(), axis)) % input.shape()[axis]);
  }
  return coordinates;
}

Tensor searchsorted(Operand sorted, Operand values, Side side) {
  const Composite call("searchsorted", sorted.line());
  const Tensor& lines = call.input(sorted);
  if (lines.rank() == 0) call.refuse("{} has no axes", describe(lines));
  const Tensor sought =
      values.is_number() ? constant(call, values.number(), adopt(lines.dtype(), values.number().dtype), lines.device())
                         : call.input(values);
  check_same_device(call, lines, sought);
  if (lines.rank() == 1) return reshape(bisected(call, lines, flatten(sought), side), sought.shape());
  if (sought.rank() == 0 || with_extent(sought.shape(), -1, lines.shape()[-1]) != lines.shape()) {
    call.refuse("the shapes may differ only along the last axis: {} and {}", describe(lines), describe(values));
  }
  return bisected(call, lines, sought, side);
}

UniqueAll unique_all(Operand x) { return unique("unique_all", x); }
Tensor unique_values(Operand x) { return unique("unique_values", x).values; }

UniqueCounts unique_counts(Operand x) {
  const UniqueAll all = unique("unique_counts", x);
  return {all.values, all.counts};
}

UniqueInverse unique_inverse(Operand x) {
  const UniqueAll all = unique("unique_inverse", x);
  return {all.values, all.inverse_indices};
}

}  // namespace ingot
