// Every type is sorted by way of unsigned keys that have its order.
#include "ingot/sorting.hpp"

#include <bit>

#include "ingot/gradients.hpp"
#include "ingot/reductions.hpp"
#include "ingot/views.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"
#include "tensor/float_bits.hpp"

namespace ingot {
namespace {

// In a longer line, reading the values at their sorted positions misses the cache, and the keys are at hand.
constexpr std::int64_t max_gathered_length = 1 << 16;
// From these on, `topk` gains more by looking at few pieces of each line than that costs in launches. Keeping
// more than a few takes more of those.
constexpr std::int64_t min_length_for_each_kept = 256, min_size_for_few = 1 << 22, min_size_for_many = 1 << 24,
                       few = 16;

enum class Order : std::uint8_t { Ascending, Descending, DescendingFromNan };

constexpr DType unsigned_type(DType dtype) {
  switch (ir::size_of(dtype)) {
    case 1: return DType::U8;
    case 2: return DType::U16;
    case 4: return DType::U32;
    default: return DType::U64;
  }
}

/// Of the width of `x`.
Tensor narrow_keys(const Tensor& x, Order order) {
  const Number sign = literal(sign_bit(x.dtype()));
  const auto directed = [&](const Tensor& rising) { return order == Order::Ascending ? rising : ~rising; };
  if (!ir::is_float(x.dtype())) {
    const Tensor bits = astype(x, unsigned_type(x.dtype()));
    return directed(ir::is_signed(x.dtype()) ? bits ^ sign : bits);
  }
  // Negating turns sign and magnitude into an offset from the middle, where the two zeros meet.
  const Tensor bits = bits_of(x);
  const Tensor keys = directed(where(bits < sign, bits | sign, literal(0) - bits));
  const ir::Bits highest = 2 * sign_bit(x.dtype()) - 1;
  return where(isnan(x), literal(order == Order::DescendingFromNan ? 0 : highest), keys);
}

/// Undoes narrow_keys, but that every zero and NaN comes back as some zero or NaN.
Tensor from_keys(const Tensor& keys, DType dtype, Order order) {
  const Number sign = literal(sign_bit(dtype));
  const Tensor rising = order == Order::Ascending ? keys : ~keys;
  if (!ir::is_float(dtype)) return astype(ir::is_signed(dtype) ? rising ^ sign : rising, dtype);
  return bitcast(where(rising < sign, literal(0) - rising, rising ^ sign), dtype);
}

/// The elements of `x` at its sorted positions, of which only those that share their key with others are read.
Tensor from_sorted_keys(const Tensor& x, const Tensor& positions, int axis, Order order) {
  Tensor values = from_keys(take_along_axis(narrow_keys(x, order), positions, axis), x.dtype(), order);
  if (!ir::is_float(x.dtype())) return values;
  const Tensor is_certain = abs(values) > literal(0);
  return where(is_certain, values, take_along_axis(x, where(is_certain, literal(0), positions), axis));
}

/// The positions of the first `count` elements in this order.
Tensor first_positions(const Call& call, const Tensor& x, int axis, Order order, std::int64_t count) {
  const Tensor narrow = narrow_keys(x, order);
  if (count == 1) return argmin(narrow, axis, keepdims);
  return call.record({.op = ir::Op::ArgSort,
                      .dtype = DType::I64,
                      .axis = static_cast<std::uint8_t>(axis),
                      .shape = with_extent(x.shape(), axis, count)},
                     astype(narrow, narrow.dtype() == DType::U64 ? DType::U64 : DType::U32));
}

/// The same for the largest few of a long line. Those lie in the `count` pieces of it that have the largest maxima, or
/// in its ragged end. So most elements are read only for those maxima. All has the shape [outer, length, inner].
Tensor largest_by_pieces(const Call& call, const Tensor& x, std::int64_t count) {
  const auto largest = [&](const Tensor& v) { return first_positions(call, v, 1, Order::DescendingFromNan, count); };
  const std::int64_t outer = x.shape()[0], length = x.shape()[1], inner = x.shape()[2];
  // The maxima are then about as many as the elements of the pieces that are kept.
  const std::int64_t piece = std::int64_t{1} << std::bit_width(static_cast<std::uint64_t>(length / count)) / 2;
  const std::int64_t pieces = length / piece, whole = pieces * piece;
  const Tensor maxima = max(reshape(slice(x, 1, {0, whole}), {outer, pieces, piece, inner}), Dims{2});
  // In their own order, so that the first of equals comes first.
  const Tensor kept = astype(sort(astype(largest(maxima), DType::U32), 1), DType::I64);
  Tensor places = reshape(expand_dims(kept, 2) * piece + iota(call, {piece, 1}, x.device()), {outer, -1, inner});
  if (const std::int64_t rest = length - whole; rest > 0)
    places = concat({places, broadcast_to(iota(call, {rest, 1}, x.device()) + whole, {outer, rest, inner})}, 1);
  return take_along_axis(places, largest(take_along_axis(x, places, 1)), 1);
}

}  // namespace

Tensor argsort(Operand x, int axis, bool descending) {
  const Composite call("argsort", x.line());
  const Tensor& input = call.input(x);
  const int along = checked_axis(call, input, axis);
  return first_positions(call, input, along, descending ? Order::Descending : Order::Ascending, input.shape()[along]);
}

Tensor sort(Operand x, int axis, bool descending) {
  return composite("sort", x, [&](const Tensor& v) {
    const Tensor positions = argsort(v, axis, descending);
    // A gradient cannot flow through keys, and those of a narrow type are widened before they are sorted.
    if (v.shape()[axis] <= max_gathered_length || v.history() || ir::size_of(v.dtype()) < 4) {
      return take_along_axis(v, positions, axis);
    }
    return from_sorted_keys(v, positions, axis, descending ? Order::Descending : Order::Ascending);
  });
}

TopK topk(Operand x, std::int64_t k, int axis) {
  const Composite call("topk", x.line());
  const Tensor& input = call.input(x);
  const int along = checked_axis(call, input, axis);
  if (k < 0 || k > input.shape()[along]) {
    call.refuse("k is {}, but axis {} of {} has {} elements", k, along, describe(input), input.shape()[along]);
  }
  const Shape& shape = input.shape();
  const bool has_pieces = k > 1 && shape[along] / k >= min_length_for_each_kept &&
                          input.size() >= (k <= few ? min_size_for_few : min_size_for_many);
  const Tensor indices =
      has_pieces
          ? reshape(largest_by_pieces(call, reshape(detach(input), {-1, shape[along], ir::stride_of(shape, along)}), k),
                    with_extent(shape, along, k))
          : first_positions(call, input, along, Order::DescendingFromNan, k);
  return {take_along_axis(input, indices, along), indices};
}

}  // namespace ingot
