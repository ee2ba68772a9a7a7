// Pooling: a reduction over the elements of each window or, for short windows that overlap, elementwise work on slices.
#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>

#include "ingot/gradients.hpp"
#include "ingot/manipulation.hpp"
#include "ingot/reductions.hpp"
#include "nn/checks.hpp"
#include "nn/windows.hpp"
#include "tensor/composite.hpp"
#include "tensor/indexing.hpp"

namespace ingot {
namespace {

Number lowest(DType dtype) {
  if (ir::is_float(dtype)) return -std::numeric_limits<double>::infinity();
  if (!ir::is_signed(dtype)) return false;
  return std::numeric_limits<std::int64_t>::min() >> (64 - 8 * ir::size_of(dtype));
}

/// The axes that `windows` has and `x` has not.
Dims element_axes(const Tensor& windows, const Tensor& x) {
  Dims axes;
  for (int axis = x.rank(); axis < windows.rank(); ++axis) axes.push_back(axis);
  return axes;
}

Tensor total(const Tensor& windows, const Tensor& x) { return sum(windows, element_axes(windows, x)); }

/// `max` would share the gradient among equals, and overlapping windows of a rectified image have many.
Tensor largest(const Tensor& windows, const Tensor& x) {
  if (!requires_grad(windows)) return max(windows, element_axes(windows, x));
  const Tensor rows = flatten(windows, x.rank());
  return squeeze(take_along_axis(rows, argmax(rows, -1, keepdims), -1), -1);
}

bool overlap(const std::vector<Sliding>& slidings) {
  return std::ranges::any_of(slidings, [](const Sliding& along) { return along.stride < along.span(); });
}

/// Such windows are too short to repay a reduction's index arithmetic, least of all in the gradient.
bool are_short_and_overlap(const std::vector<Sliding>& slidings) {
  constexpr std::int64_t longest = 3;
  return std::ranges::all_of(slidings, [](const Sliding& along) { return along.size <= longest; }) && overlap(slidings);
}

/// Windows that share most of their elements are reduced an axis at a time, although that stores what lies between. A
/// gradient goes through every element of every window, so there any overlap will do.
Tensor reduced(const Call& call, const Tensor& x, const std::vector<Sliding>& slidings, const Number& fill,
               Tensor (*reduce)(const Tensor& windows, const Tensor& x)) {
  constexpr std::int64_t least_saving = 3;
  const auto saves = [](const Sliding& along) { return along.size >= least_saving * (along.stride + 1); };
  if (!(requires_grad(x) ? overlap(slidings) : std::ranges::all_of(slidings, saves)))
    return reduce(windows_of(call, x, slidings, fill), x);
  Tensor result = x;
  for (int axis = x.rank(); const Sliding& along : std::views::reverse(slidings)) {
    std::vector<Sliding> only{along};
    for (int later = axis--; later < x.rank(); ++later) only.push_back({result.shape()[later], 1, 1});
    result = reduce(unfolded(call, padded_for(result, only, fill), axis, along), x);
  }
  return result;
}

/// Combines each window's elements one by one, the last axis first, so that an earlier one is always on the left.
Tensor combined(const Tensor& x, const std::vector<Sliding>& slidings, const Number& fill,
                Tensor (*combine)(Operand, Operand)) {
  Tensor result = padded_for(x, slidings, fill);
  for (int axis = -1; const Sliding& along : std::views::reverse(slidings)) {
    const Tensor source = result;
    const std::int64_t reach = (along.count() - 1) * along.stride + 1;
    for (std::int64_t start = 0; start < along.span(); start += along.dilation) {
      const Tensor element = slice(source, axis, {start, start + reach, along.stride});
      result = start == 0 ? element : combine(result, element);
    }
    --axis;
  }
  return result;
}

Tensor first_maximum(Operand a, Operand b) { return where(b > a || isnan(b), b, a); }

std::vector<Sliding> checked_pooling(const Call& call, const Tensor& x, const Dims& window,
                                     const PoolOptions& options) {
  std::vector<Sliding> slidings = checked_slidings(call, x, window, options);
  if (std::ranges::any_of(slidings, [](const Sliding& along) { return along.padding > along.size / 2; })) {
    call.refuse("the padding {} is more than half the window {}", ir::to_string(options.padding),
                ir::to_string(window));
  }
  return slidings;
}

/// How many elements of each window count along one axis. What overhangs the padding never does.
Tensor counted(const Call& call, const Tensor& x, int axis, const Sliding& along, bool include_pad) {
  const std::int64_t margin = include_pad ? along.padding : 0;
  if (along.padding <= margin && along.overhang() <= margin) return constant(call, along.size, DType::I64, x.device());
  const Tensor start = counted_along(call, x, axis, along.count()) * along.stride - along.padding;
  const Tensor stop = minimum(start + along.size, along.extent + margin);
  return stop - maximum(start, -margin);
}

/// The windows that divide one axis into `count` parts. Part i runs from i * extent / count, rounded down, to the
/// next such place, rounded up.
class Parts {
 public:
  Parts(const Call& call, const Tensor& x, int axis, std::int64_t count)
      : call_(call), x_(x), axis_(axis), extent_(x.shape()[axis]), count_(count) {
    check_shape(call, {extent_, count});
  }

  bool are_equal() const { return extent_ % count_ == 0; }
  std::int64_t longest() const { return ir::ceil_div(extent_ + count_ - std::gcd(extent_, count_), count_); }
  Tensor starts() const { return floor_divide(counted_along(call_, x_, axis_, count_) * extent_, count_); }
  Tensor lengths() const {
    if (are_equal()) return constant(call_, longest(), DType::I64, x_.device());
    const Tensor numbers = counted_along(call_, x_, axis_, count_);
    return floor_divide(numbers * extent_ + (extent_ + count_ - 1), count_) - starts();
  }

  /// As `unfolded` does. A short window is filled up with `fill`.
  Tensor windows(const Tensor& from, const Number& fill) const {
    if (are_equal()) return unfolded(call_, from, axis_, {extent_, longest(), longest()});
    const Tensor element = iota(call_, longest(), x_.device());
    const Tensor places = minimum(reshape(starts(), {count_, 1}) + element, extent_ - 1);
    const Tensor picked = moveaxis(take(from, places, axis_), axis_ + 1, -1);
    return where(element < reshape(lengths(), with_extent(unit_shape(picked.rank()), axis_, count_)), picked, fill);
  }

 private:
  const Call& call_;
  Tensor x_;
  int axis_;
  std::int64_t extent_, count_;
};

std::vector<Parts> checked_parts(const Call& call, const Tensor& x, const Dims& size) {
  const int rank = checked_spatial_rank(call, x, size);
  std::vector<Parts> parts;
  for (int axis = x.rank() - rank; const std::int64_t count : checked_per_axis(call, "size", size, rank, 1)) {
    parts.emplace_back(call, x, axis++, count);
  }
  return parts;
}

}  // namespace

Tensor max_pool(Operand x, Dims window, PoolOptions options) {
  const Composite call("max_pool", x.line());
  const Tensor& input = call.input(x);
  const std::vector<Sliding> slidings = checked_pooling(call, input, window, options);
  const Number fill = literal(lowest(input.dtype()));
  if (!are_short_and_overlap(slidings)) return reduced(call, input, slidings, fill, largest);
  return combined(input, slidings, fill, requires_grad(input) ? first_maximum : maximum);
}

Tensor avg_pool(Operand x, Dims window, PoolOptions options) {
  const Composite call("avg_pool", x.line());
  const std::vector<Sliding> slidings = checked_pooling(call, call.input(x), window, options);
  if (std::ranges::max(options.dilation) > 1) call.refuse("only max_pool takes a dilation");
  const auto formula = [&](const Tensor& v) {
    Tensor count = constant(call, literal(1), DType::I64, v.device());
    for (int axis = v.rank() - static_cast<int>(slidings.size()); const Sliding& along : slidings) {
      count *= counted(call, v, axis++, along, options.count_include_pad);
    }
    if (are_short_and_overlap(slidings)) return combined(v, slidings, literal(0), add) / count;
    return reduced(call, v, slidings, literal(0), total) / count;
  };
  return in_f32(formula)(x.tensor());
}

Tensor adaptive_max_pool(Operand x, Dims size) {
  const Composite call("adaptive_max_pool", x.line());
  const Tensor& input = call.input(x);
  const Number fill = literal(lowest(input.dtype()));
  Tensor windows = input;
  for (const Parts& parts : checked_parts(call, input, size)) windows = parts.windows(windows, fill);
  return largest(windows, input);
}

Tensor adaptive_avg_pool(Operand x, Dims size) {
  const Composite call("adaptive_avg_pool", x.line());
  const auto formula = [&](const Tensor& v) {
    Tensor windows = v;
    Tensor count = constant(call, literal(1), DType::I64, v.device());
    const std::vector<Parts> all = checked_parts(call, v, size);
    // Unequal parts are gathered, which is slow along the last axis. Summing the others first leaves less of it.
    const bool sums_each_axis = !std::ranges::all_of(all, &Parts::are_equal);
    for (const Parts& parts : all) {
      if (sums_each_axis && windows.rank() > v.rank()) windows = sum(windows, {-1});
      windows = parts.windows(windows, literal(0));
      count *= parts.lengths();
    }
    return total(windows, v) / count;
  };
  return in_f32(formula)(call.input(x));
}

}  // namespace ingot
