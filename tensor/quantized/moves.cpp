#include "tensor/quantized/moves.hpp"

#include <algorithm>

#include "runtime/packed.hpp"
#include "tensor/composite.hpp"
#include "tensor/history.hpp"
#include "tensor/quantized/scheme.hpp"

namespace ingot::quantized {
namespace {

using Kind = Granularity::Kind;

/// Gives `result` the history of `move(x)`. No rule of a move reads its source, so zeros can stand in for that.
template <class Move>
Tensor with_history_of(const Call& call, Tensor result, const Tensor& x, const Move& move) {
  if (!x.history() || current_grad_mode == GradMode::Off) return result;
  const Composite same(call);
  const Tensor stand_in = filled(call, x.shape(), literal(0), x.dtype(), x.device()).with_history(x.history());
  return result.with_history(move(stand_in).history());
}

template <class Move>
void move_scales(QuantizedParts& parts, const Move& move) {
  parts.scales = move(parts.scales);
  if (parts.zero_points) parts.zero_points = move(*parts.zero_points);
}

Slice as_slice(const Progression& range) {
  const std::int64_t stop = range.start + range.length * range.step;
  return {range.start, stop < 0 ? std::nullopt : std::optional(stop), range.step};
}

bool is_in_units(const Progression& range, std::int64_t unit) {
  return unit == 1 || (range.step == 1 && range.start % unit == 0 && range.length % unit == 0);
}

Slice in_units(const Progression& range, std::int64_t unit) {
  return as_slice({range.start / unit, range.step, range.length / unit});
}

/// How many neighbours along a stored axis share a scale. Zero if all do, and the axis has no blocks to keep whole.
std::int64_t block_along(const Granularity& granularity, int axis) {
  if (granularity.kind == Kind::Block) return axis == granularity.axis ? granularity.size : 1;
  return granularity.kind == Kind::Axis && axis == granularity.axis ? 1 : 0;
}

/// Moves the codes along a stored axis. Those that share words are taken apart and joined again.
template <class Move>
Tensor moved_codes(const Call& call, const QuantizedParts& parts, int axis, const Move& move) {
  const int bits = bits_of(parts.scheme.format), per_word = codes_per_value(parts.scheme.format);
  const int last = parts.values.rank() - 1;
  if (per_word == 1 || axis != last) return move(parts.values);
  const Tensor shifts = cast(call, iota(call, per_word, parts.values.device()), DType::U32) * literal(bits);
  const Tensor fields = (expand_dims(parts.values, -1) >> shifts) & literal((1 << bits) - 1);
  const Tensor rows = reshape(fields, with_extent(parts.shape, last, -1));
  return joined(call, move(slice(rows, last, {0, parts.shape[last]})), bits);
}

/// After the stored axis `axis` has become `count` axes. False if no granularity describes the scales any more.
bool renumber_axes(QuantizedParts& parts, int axis, int count) {
  Dims order;
  for (const std::int64_t stored : parts.order) {
    if (stored != axis) order.push_back(stored < axis ? stored : stored + count - 1);
    for (int i = 0; stored == axis && i < count; ++i) order.push_back(axis + i);
  }
  parts.order = order;

  Granularity& granularity = parts.scheme.granularity;
  if (granularity.axis > axis) {
    granularity.axis += count - 1;
  } else if (granularity.kind != Kind::Tensor && granularity.axis == axis && count != 1) {
    // Each row of a matrix has its own scale, which makes it a block.
    const bool has_rows = granularity.kind == Kind::Axis && std::ssize(order) == count + 1;
    const int row = axis == 0 ? count : 0;
    if (!has_rows && (count > 0 || granularity.kind == Kind::Block)) return false;
    granularity = count == 0 ? per_tensor() : per_block(parts.shape[row], row);
  }
  return true;
}

}  // namespace

Tensor permuted(const Call& call, const Tensor& x, const Dims& axes) {
  runtime::Packed packed = *x.value()->packed;
  Dims order = axes;
  for (int i = 0; !packed.order.empty() && i < x.rank(); ++i) order[i] = packed.order[axes[i]];
  packed.order = std::ranges::is_sorted(order) ? Dims() : order;
  return with_history_of(call, Tensor::adopt(runtime::make_packed(std::move(packed), call.origin())), x,
                         [&](const Tensor& v) { return permute(v, axes); });
}

std::optional<Tensor> sliced(const Call& call, const Tensor& x, int axis, const Progression& range) {
  const Composite same(call);
  QuantizedParts result = parts(x);
  const auto along = static_cast<int>(result.order[axis]);
  const std::int64_t block = block_along(result.scheme.granularity, along);
  if (range.length == 0 || (block != 0 && !is_in_units(range, block))) return std::nullopt;

  const auto move = [&](const Tensor& v) { return slice(v, along, as_slice(range)); };
  const int per_value = along == x.rank() - 1 ? codes_per_value(result.scheme.format) : 1;
  if (range.step == 1 && range.start % per_value == 0) {
    const std::int64_t first = range.start / per_value;
    result.values = slice(result.values, along, {first, first + ir::ceil_div(range.length, per_value)});
  } else {
    result.values = moved_codes(call, result, along, move);
  }
  if (block != 0) move_scales(result, [&](const Tensor& v) { return slice(v, along, in_units(range, block)); });
  result.shape[along] = range.length;
  return with_history_of(call, assembled(call, result), x,
                         [&](const Tensor& v) { return slice(v, axis, as_slice(range)); });
}

std::optional<Tensor> taken(const Call& call, const Tensor& x, const Tensor& indices, int axis) {
  const QuantizedParts source = parts(x);
  const auto along = static_cast<int>(source.order[axis]);
  const std::int64_t block = block_along(source.scheme.granularity, along);
  if (block > 1) return std::nullopt;

  QuantizedParts result = source;
  result.shape = spliced(source.shape, along, 1, indices.shape());
  if (!renumber_axes(result, along, indices.rank())) return std::nullopt;
  if (!scheme_problem(result.scheme, result.dtype, result.shape).empty()) return std::nullopt;

  const auto move = [&](const Tensor& v) { return take(v, indices, along); };
  result.values = moved_codes(call, source, along, move);
  const Shape of_scales = scales_shape(result.scheme, result.shape);
  move_scales(result, [&](const Tensor& v) { return block == 0 ? reshape(v, of_scales) : move(v); });
  return with_history_of(call, assembled(call, result), x, [&](const Tensor& v) { return take(v, indices, axis); });
}

Tensor moved(const Call& call, const Tensor& x, Device device) {
  const Composite same(call);
  eval(x);
  QuantizedParts result = parts(x);
  result.values = to(result.values, device);
  move_scales(result, [&](const Tensor& v) { return to(v, device); });
  return assembled(call, result);
}

}  // namespace ingot::quantized
