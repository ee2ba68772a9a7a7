// `interpolate` and `upsample`, an axis at a time.
#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>

#include "ingot/gradients.hpp"
#include "ingot/manipulation.hpp"
#include "ingot/reductions.hpp"
#include "nn/checks.hpp"
#include "nn/taps.hpp"
#include "tensor/composite.hpp"
#include "tensor/history.hpp"
#include "tensor/indexing.hpp"

namespace ingot {
namespace {

using enum Interpolation;

const Number zero = literal(0), half = literal(0.5);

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

}  // namespace ingot
