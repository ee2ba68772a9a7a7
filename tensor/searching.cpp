// Searches, and the results whose sizes depend on what they find.
#include "ingot/searching.hpp"

#include <algorithm>
#include <limits>

#include "ingot/creation.hpp"
#include "ingot/manipulation.hpp"
#include "ingot/scans.hpp"
#include "ingot/sorting.hpp"
#include "ingot/updates.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"

namespace ingot {
namespace {

constexpr std::int64_t word_bits = 32;

/// Counts the bits of U32 words, in pairs, then fours, then bytes.
Tensor count_ones(const Tensor& words) {
  const Tensor pairs = words - ((words >> literal(1)) & literal(0x55555555));
  const Tensor fours = (pairs & literal(0x33333333)) + ((pairs >> literal(2)) & literal(0x33333333));
  return (((fours + (fours >> literal(4))) & literal(0x0f0f0f0f)) * literal(0x01010101)) >> literal(24);
}

/// The place of the set bit that has `later` set bits above it.
Tensor find_bit(const Tensor& words, const Tensor& later) {
  Tensor place = zeros_like(words);
  for (std::int64_t step = word_bits / 2; step > 0; step /= 2) {
    const Tensor further = place + literal(step);
    place = where(count_ones(words >> further) > later, further, place);
  }
  return place;
}

/// The positions of the true elements of a line. Waits for their number. The mask is read once, into words, and each
/// result then finds its word and its bit there.
Tensor true_positions(const Call& call, const Tensor& mask) {
  const Device device = mask.device();
  if (mask.size() == 0) return iota(call, 0, device);
  const std::int64_t length = ir::ceil_div(mask.size(), word_bits);
  const Tensor bits = reshape(pad(mask, 0, length * word_bits - mask.size(), literal(false)), {length, word_bits});
  const Tensor words =
      astype(sum(astype(bits, DType::U32) << astype(iota(call, word_bits, device), DType::U32), {1}), DType::U32);
  const Tensor ones = astype(count_ones(words), DType::I64), ends = cumsum(ones, 0);
  eval({words, ends});
  const auto count = slice(ends, 0, {-1}).item<std::int64_t>();
  if (count == 0) return iota(call, 0, device);

  // A word leaves its number at its first result. Empty ones go to spare places, as a GPU's stores to one take turns.
  const DType narrow = length <= std::numeric_limits<std::int32_t>::max() ? DType::I32 : DType::I64;
  const Tensor numbers = iota(call, length, device);
  const Tensor firsts = where(ones > literal(0), ends - ones, count + numbers);
  const Tensor marks = scatter(filled(call, count + length, literal(0), narrow, device), firsts, numbers, 0);
  const Tensor word = cummax(slice(marks, 0, {0, count}), 0);
  const Tensor later = astype(take(ends, word) - iota(call, count, device) - literal(1), DType::U32);
  return astype(word, DType::I64) * literal(word_bits) + astype(find_bit(take(words, word), later), DType::I64);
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

/// Keys that sort as a line does, and in fewer passes if it holds 64-bit integers that lie close together, as ids do.
Tensor short_keys(const Tensor& line) {
  constexpr std::int64_t min_size = 1 << 16;  // that is worth a wait
  if (!ir::is_integer(line.dtype()) || ir::size_of(line.dtype()) < 8 || line.size() < min_size) return line;
  const Tensor lowest = astype(min(line), DType::U64);
  const auto span = (astype(max(line), DType::U64) - lowest).item<std::uint64_t>();
  const DType narrow = span >> 16 == 0 ? DType::U16 : DType::U32;
  return span >> 32 == 0 ? astype(astype(line, DType::U64) - lowest, narrow) : line;
}

/// What the caller drops of this is never computed.
UniqueAll unique(const char* operation, const Operand& x) {
  const Composite call(operation, x.line());
  const Tensor line = flatten(call.input(x));
  const Tensor order = argsort(short_keys(line));
  if (line.size() == 0) return {line, order, reshape(order, x.tensor().shape()), order};
  const Tensor sorted = take(line, order);
  eval({order, sorted});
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
