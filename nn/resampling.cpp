// Interpolation: a weighted sum of the few elements around each position.
#include "ingot/resampling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <ranges>

#include "ingot/gradients.hpp"
#include "ingot/manipulation.hpp"
#include "ingot/reductions.hpp"
#include "nn/checks.hpp"
#include "tensor/composite.hpp"
#include "tensor/history.hpp"
#include "tensor/indexing.hpp"

namespace ingot {
namespace {

using enum Interpolation;

const Number zero = literal(0), one = literal(1), half = literal(0.5);

/// An element that contributes along one axis. Its place is a whole float, and may lie outside the axis.
struct Tap {
  Tensor place, weight;
};

bool is_nearest(Interpolation mode) { return mode == Nearest || mode == NearestExact; }

/// Keys's cubic convolution, with the sharpness that PyTorch and OpenCV use.
constexpr double sharpness = -0.75;

Tensor cubic_within_one(const Tensor& distance) {
  return fma(fma(distance, literal(sharpness + 2), literal(-sharpness - 3)), square(distance), one);
}

/// At the distance `1 + excess`.
Tensor cubic_beyond_one(const Tensor& excess) { return square(one - excess) * excess * literal(sharpness); }

std::vector<Tap> taps_around(const Tensor& position, Interpolation mode) {
  const Tensor below = floor(detach(position));
  const Tensor past = position - below;
  const Tensor ahead = one - past;
  if (mode == Linear) return {{below, ahead}, {below + one, past}};
  return {{below - one, cubic_beyond_one(past)},
          {below, cubic_within_one(past)},
          {below + one, cubic_within_one(ahead)},
          {below + literal(2), cubic_beyond_one(ahead)}};
}

/// The place on the axis that is nearest to a whole float. Its type suits any index into `x`.
Tensor index_of(const Tensor& place, std::int64_t extent, const Tensor& x) {
  const bool is_small = std::max(x.size(), extent) <= std::numeric_limits<std::int32_t>::max();
  return clip(astype(place, is_small ? DType::I32 : DType::I64), zero, extent - 1);
}

void check_spatial_axes(const Call& call, const Tensor& x) {
  if (x.rank() < 3 || x.rank() > 5) call.refuse("{} is not [batch, channels] and one to three axes", describe(x));
  if (ir::stride_of(x.shape(), 1) == 0) call.refuse("{} has an empty spatial axis", describe(x));
}

// ---- interpolate

/// One axis becomes `size` long, its positions being `ratio` of the old ones apart.
struct Resize {
  int axis;
  std::int64_t size;
  double ratio;
};

/// Resizing one axis: a sparse matrix, which is applied from either side by gathers.
class AxisMap {
 public:
  AxisMap(const Call& call, const Tensor& x, const Resize& resize, const InterpolateOptions& options)
      : call_(call), axis_(resize.axis), extent_(x.shape()[axis_]), size_(resize.size), mode_(options.mode) {
    const double between_corners = size_ == 1 ? 0 : static_cast<double>(extent_ - 1) / static_cast<double>(size_ - 1);
    ratio_ = options.align_corners ? between_corners : resize.ratio;
    is_centred_ = !options.align_corners && mode_ != Nearest;
    constexpr std::int64_t most_in_f32 = std::int64_t{1} << 23;
    const bool is_wide = std::max(size_, extent_) > most_in_f32 || (!is_nearest(mode_) && x.dtype() == DType::F64);
    position_type_ = is_wide ? DType::F64 : DType::F32;
  }

  Tensor operator()(const Tensor& x) const {
    if (size_ == extent_ && (ratio_ == 1 || ratio_ == 0)) return x;
    Tensor result = forward(detach(x));
    const auto rule = [self = *this](const std::shared_ptr<History>&, const std::vector<Tensor>& gradients) {
      const Composite composite(self.call_);
      return std::vector{self.backward(gradients[0])};
    };
    std::vector<History::Input> inputs;
    inputs.push_back({x.history()});
    attach_rule({&result, 1}, std::move(inputs), rule, call_.origin());
    return result;
  }

 private:
  Tensor numbers(const Shape& shape, Device device) const { return astype(iota(call_, shape, device), position_type_); }

  /// Those of the new elements with these numbers.
  std::vector<Tap> taps(const Tensor& number) const {
    const Tensor position = (is_centred_ ? number + half : number) * ratio_;
    if (is_nearest(mode_)) return {{position, {}}};
    return taps_around(is_centred_ ? position - half : position, mode_);
  }

  /// Puts a table's axes in the place of the one that is resized.
  Tensor aligned(const Tensor& table, const Tensor& x) const {
    return reshape(astype(table, x.dtype()), spliced(unit_shape(x.rank()), axis_, 1, table.shape()));
  }

  Tensor forward(const Tensor& x) const {
    Tensor total;
    for (const auto& [place, weight] : taps(numbers(size_, x.device()))) {
      Tensor element = take(x, index_of(place, extent_, x), axis_);
      if (!weight.defined()) return element;
      total = total.defined() ? fma(element, aligned(weight, x), total) : element * aligned(weight, x);
    }
    return total;
  }

  /// A column for each old element, with a run of new ones that includes all those which it contributes to.
  Tensor readers(Device device) const {
    const double count = mode_ == Bicubic ? 4 : mode_ == Linear ? 2 : 1, spread = ratio_ == 0 ? 0 : 1 / ratio_;
    const auto size = static_cast<double>(size_);
    const double rounding = std::ldexp(size + count * spread, position_type_ == DType::F64 ? -50 : -21);
    const double length = ratio_ == 0 ? size : std::min(size, std::floor(count * spread + 2 * rounding) + 1);
    const double shift = is_centred_ ? 0.5 : 0, reach = std::floor(count / 2) - (is_nearest(mode_) ? 0 : shift);
    const Tensor first = ceil((numbers(extent_, device) - reach) * spread - (shift + rounding));
    return clip(first, zero, size - length) + numbers({static_cast<std::int64_t>(length), 1}, device);
  }

  // Scattering would take atomics, and a pass for each tap.
  Tensor backward(const Tensor& g) const {
    const Tensor reader = readers(g.device()), own = iota(call_, extent_, g.device());
    Tensor share;
    for (const auto& [place, weight] : taps(reader)) {
      const Tensor is_own = index_of(place, extent_, g) == own;
      const Tensor part = weight.defined() ? where(is_own, weight, zero) : is_own;
      share = share.defined() ? share + part : part;
    }
    const auto terms = [&](const Tensor& places, const Tensor& shares) {
      const Tensor factor = aligned(shares, g);
      return astype(where(factor == zero, zero, take(g, places, axis_) * factor), working_type(g.dtype()));
    };
    constexpr std::int64_t max_unrolled = 8;
    const Tensor places = index_of(reader, size_, g);
    if (reader.shape()[0] > max_unrolled) return astype(sum(terms(places, share), axis_), g.dtype());
    const std::vector<Tensor> each_place = unstack(places), each_share = unstack(share);
    Tensor total = terms(each_place[0], each_share[0]);
    for (std::size_t i = 1; i < each_place.size(); ++i) total += terms(each_place[i], each_share[i]);
    return astype(total, g.dtype());
  }

  Call call_;
  int axis_;
  std::int64_t extent_, size_;
  Interpolation mode_;
  double ratio_;
  bool is_centred_;  // positions are those of the elements' centres, counted from the edge
  DType position_type_;
};

/// A view, whose gradient is one sum. None unless each element is to be repeated as often as the others.
std::optional<Tensor> repeated(const Call& call, const Tensor& x, const std::vector<Resize>& resizes) {
  Shape once = x.shape(), many = x.shape(), joined = x.shape();
  for (const auto& [axis, size, ratio] : std::views::reverse(resizes)) {
    const std::int64_t times = size / x.shape()[axis];
    if (size % x.shape()[axis] != 0 || ratio != 1 / static_cast<double>(times)) return std::nullopt;
    once = spliced(once, axis + 1, 0, {1});
    many = spliced(many, axis + 1, 0, {times});
    joined[axis] = size;
  }
  check_shape(call, joined);
  return joined == x.shape() ? x : reshaped(call, broadcasted(call, reshaped(call, x, once), many), joined);
}

Tensor resized(const Call& call, const Tensor& x, const std::vector<Resize>& resizes,
               const InterpolateOptions& options) {
  const bool picks = is_nearest(options.mode);
  if (picks && options.align_corners) call.refuse("align_corners needs the mode Linear or Bicubic");
  if (std::optional<Tensor> view = picks ? repeated(call, x, resizes) : std::nullopt) return std::move(*view);
  const auto formula = [&](Tensor v) {
    // The last axis goes first: picking single elements is dearer than picking rows, and there are usually fewer then.
    for (const Resize& each : std::views::reverse(resizes)) v = AxisMap(call, v, each, options)(v);
    return v;
  };
  return picks ? formula(x) : in_f32(formula)(x);
}

// ---- grid_sample

/// The coordinates along one spatial axis.
struct GridAxis {
  std::int64_t extent;
  GridSampleOptions options;

  double last() const { return static_cast<double>(extent - 1); }
  /// Between the coordinates -1 and 1.
  double width() const { return options.align_corners ? last() : last() + 1; }
  Tensor position(const Tensor& coordinate) const { return fma(coordinate, width() / 2, last() / 2); }

  Tensor reflected(const Tensor& at) const {
    if (width() == 0) return at;
    const double edge = (last() - width()) / 2;
    return (edge + width()) - abs(width() - fmod(abs(at - edge), 2 * width()));
  }

  /// At the ends there is no gradient, as in PyTorch.
  Tensor confined(const Tensor& at) const {
    if (options.padding == GridPadding::Zeros) return at;
    const Tensor within = options.padding == GridPadding::Reflection ? reflected(at) : at;
    const Tensor raised = where(within <= zero, zero, within);
    return where(within >= last(), last(), raised);
  }

  std::vector<Tap> taps(const Tensor& coordinate) const {
    const Tensor at = position(coordinate);
    if (is_nearest(options.mode)) return {{round(confined(at)), {}}};
    if (options.mode == Linear) return taps_around(confined(at), Linear);
    std::vector<Tap> all = taps_around(at, Bicubic);
    for (Tap& tap : all) tap.place = confined(tap.place);
    return all;
  }
};

/// Sums over the taps of the spatial axes from `axis` on. `row` is the row-major position on those before it.
Tensor sampled(const Tensor& x, const std::vector<std::vector<Tap>>& taps, int axis, const Tensor& row) {
  if (axis == x.rank()) return take_along_axis(flatten(x, 2), row, 2);
  const std::int64_t extent = x.shape()[axis];
  Tensor total;
  for (const auto& [place, weight] : taps[axis - 2]) {
    const Tensor index = index_of(place, extent, x);
    const Tensor element = sampled(x, taps, axis + 1, row.defined() ? row * extent + index : index);
    Tensor term = where(place == astype(index, place.dtype()), element, zero);
    if (!weight.defined()) return term;
    total = total.defined() ? fma(term, weight, total) : term * weight;
  }
  return total;
}

void check_grid(const Call& call, const Tensor& x, const Tensor& grid) {
  check_same_device(call, x, grid);
  if (grid.rank() >= 2 && grid.shape()[0] == x.shape()[0] && grid.shape()[-1] == x.rank() - 2) return;
  call.refuse("the grid for {} must be [{}, ..., {}], but is {}", describe(x), x.shape()[0], x.rank() - 2,
              describe(grid));
}

}  // namespace

Tensor interpolate(Operand x, Dims size, InterpolateOptions options) {
  const Composite call("interpolate", x.line());
  const Tensor& input = call.input(x);
  check_spatial_axes(call, input);
  std::vector<Resize> resizes;
  for (int axis = 2; const std::int64_t wanted : checked_per_axis(call, "size", size, input.rank() - 2, 1)) {
    resizes.push_back({axis, wanted, static_cast<double>(input.shape()[axis]) / static_cast<double>(wanted)});
    ++axis;
  }
  return resized(call, input, resizes, options);
}

Tensor upsample(Operand x, double scale_factor, InterpolateOptions options) {
  const Composite call("upsample", x.line());
  const Tensor& input = call.input(x);
  check_spatial_axes(call, input);
  std::vector<Resize> resizes;
  for (int axis = 2; axis < input.rank(); ++axis) {
    const double wanted = std::floor(static_cast<double>(input.shape()[axis]) * scale_factor);
    if (std::isnan(wanted) || wanted < 1 || wanted > static_cast<double>(ir::max_elements)) {
      call.refuse("the factor {} would give axis {} of {} the extent {}", scale_factor, axis, describe(input), wanted);
    }
    resizes.push_back({axis, static_cast<std::int64_t>(wanted), 1 / scale_factor});
  }
  return resized(call, input, resizes, options);
}

Tensor grid_sample(Operand x, Operand grid, GridSampleOptions options) {
  const Composite call("grid_sample", x.line());
  check_spatial_axes(call, call.input(x));
  check_grid(call, x.tensor(), call.input(grid));
  const Shape positions = spliced(spliced(grid.tensor().shape(), grid.tensor().rank() - 1, 1, {}), 0, 1, {});
  const auto formula = [&](const Tensor& v) {
    const Shape points{v.shape()[0], 1, ir::element_count(positions), v.rank() - 2};
    const std::vector<Tensor> coordinates = unstack(reshape(astype(grid.tensor(), v.dtype()), points), -1);
    std::vector<std::vector<Tap>> taps;
    for (int axis = 2; axis < v.rank(); ++axis) {
      taps.push_back(GridAxis{v.shape()[axis], options}.taps(coordinates[v.rank() - 1 - axis]));
    }
    check_rank(call, 2 + std::ssize(positions));
    return reshape(sampled(v, taps, 2, {}), spliced(positions, 0, 0, {v.shape()[0], v.shape()[1]}));
  };
  return in_f32(formula)(x.tensor());
}

}  // namespace ingot
