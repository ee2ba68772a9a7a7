#include "nn/correlation.hpp"

#include <algorithm>

#include "ingot/manipulation.hpp"
#include "ingot/products.hpp"
#include "ingot/reductions.hpp"
#include "tensor/composite.hpp"
#include "tensor/derived.hpp"
#include "tensor/indexing.hpp"
#include "tensor/zero_padding.hpp"

namespace ingot {
namespace {

// Lines of more than the first are rounded up to vectors of the second, where that adds little and costs no copy.
constexpr std::int64_t long_line = 16, line_lanes = 4;

Tensor channels_last(const Tensor& x) { return moveaxis(x, 1, -1); }
Tensor channels_first(const Tensor& x) { return moveaxis(x, -1, 1); }

Dims window_of(const Convolution& convolution) {
  Dims window;
  for (const Sliding& sliding : convolution.slidings) window.push_back(sliding.size);
  return window;
}

/// [batch, spatial..., channels] becomes [batch, positions..., window..., channels]. The padding of a
/// sliding is that in front, and may be negative.
Tensor patches(const Call& call, const Convolution& convolution, const Tensor& x) {
  const int rank = static_cast<int>(convolution.slidings.size());
  std::vector<Sliding> exact;
  Tensor view = x;
  for (int i = 0; i < rank; ++i) {
    const Sliding& sliding = convolution.slidings[i];
    const std::int64_t reach = (convolution.positions[i] - 1) * sliding.stride + sliding.span();
    const std::int64_t after = reach - sliding.padding - x.shape()[i + 1];
    view = zero_padded(view, i + 1, sliding.padding, std::max<std::int64_t>(after, 0));
    exact.push_back({reach, sliding.size, sliding.stride, 0, sliding.dilation});
  }
  for (int i = 0; i < rank; ++i) view = unfolded(call, view, i + 1, exact[i]);
  return moveaxis(view, rank + 1, -1);
}

/// The sizes of a product: [rows, window, groups, channels] by [groups, outputs, window, channels].
struct Sizes {
  std::int64_t rows, window, groups, channels, outputs;

  /// Each group's product would be a vector's, and would read memory a few bytes at a time.
  bool is_depthwise() const { return groups > 1 ? std::min(channels, outputs) == 1 : channels * outputs == 1; }
};

Sizes sizes_of(const Convolution& convolution, const Tensor& x, std::int64_t outputs) {
  const std::int64_t groups = convolution.groups;
  return {x.shape()[0] * ir::element_count(convolution.positions), ir::element_count(window_of(convolution)), groups,
          x.shape()[-1] / groups, outputs / groups};
}

/// Matrix units take their windows in pieces of 8 or 16 bytes, so the three channels of an image get a fourth, of
/// zeros.
std::int64_t spare_channels(const Convolution& convolution, const Tensor& input) {
  const std::int64_t channels = input.shape()[1];
  const bool has_windows = convolution.groups == 1 && ir::element_count(window_of(convolution)) > 1;
  if (!has_windows || !ir::is_half(input.dtype()) || channels % 2 == 0 || channels == 1) return 0;
  return ir::round_up(channels, channels < 4 ? 4 : 8) - channels;
}

/// [groups, rows, window * channels], with no axis for a single group.
Tensor by_group(const Tensor& x, std::int64_t rows, std::int64_t window, std::int64_t groups, std::int64_t channels) {
  if (groups == 1) return reshape(x, {rows, window * channels});
  return reshape(moveaxis(reshape(x, {rows, window, groups, channels}), 2, 0), {groups, rows, window * channels});
}

Tensor widened_product(const Tensor& a, const Tensor& b) {
  const DType working = working_type(a.dtype());
  return astype(a, working) * astype(b, working);
}

/// The shape in which a depthwise convolution multiplies: [batch, positions..., window..., groups, each], where `each`
/// is a group's channels or its outputs. Axes stay apart, so that the planner can put them in any order.
class Depthwise {
 public:
  explicit Depthwise(const Convolution& convolution)
      : groups_(convolution.groups), positions_(convolution.positions), window_(window_of(convolution)) {
    if (3 + 2 * window_.size() > Dims::capacity) window_ = {window_[0] * window_[1], window_[2]};
  }

  Tensor patches(const Tensor& x) const {
    return shaped(x, x.shape()[0], positions_, window_, x.shape()[-1] / groups_);
  }
  Tensor weight(const Tensor& packed) const { return shaped(packed, 1, ones(positions_), window_, -1); }
  Tensor output(const Tensor& y) const {
    return shaped(y, y.shape()[0], positions_, ones(window_), y.shape()[-1] / groups_);
  }

  Dims row_axes() const { return axes(0, 1 + positions_.size()); }
  /// Summing these first leaves enough sums for each thread to have its own, but about as few as the input has
  /// elements.
  Dims first_row_axes(const Tensor& terms) const {
    constexpr std::int64_t most_rows = 1 << 14;  // that one thread may add up
    const std::int64_t enough = 2 * ir::element_count(window_);
    // Both would be more lines than a cache keeps from one element of the window to the next.
    if (terms.shape()[0] < enough && positions_[0] >= enough) return {1};
    Dims first;
    for (std::int64_t rows = 1; const std::int64_t axis : row_axes()) {
      const std::int64_t extent = std::max<std::int64_t>(terms.shape()[static_cast<int>(axis)], 1);
      const std::int64_t shortfall = enough / rows, excess = rows * extent / enough;
      if (rows >= enough || (rows > 1 && (excess > shortfall || rows * extent > most_rows))) break;
      first.push_back(axis);
      rows *= extent;
    }
    return first;
  }
  Dims window_axes() const { return axes(1 + positions_.size(), window_.size()); }

 private:
  static Dims ones(const Dims& like) { return unit_shape(static_cast<int>(like.size())); }

  static Dims axes(std::size_t first, std::size_t count) {
    Dims result;
    while (result.size() < count) result.push_back(static_cast<std::int64_t>(first + result.size()));
    return result;
  }

  Tensor shaped(const Tensor& x, std::int64_t batch, const Dims& positions, const Dims& window,
                std::int64_t each) const {
    return reshape(x, spliced(spliced({batch, groups_, each}, 1, 0, window), 1, 0, positions));
  }

  std::int64_t groups_;
  Dims positions_, window_;
};

/// A channels-first weight in the order in which `correlated` reads it.
Tensor packed(const Tensor& weight, const Sizes& sizes) {
  const auto [rows, window, groups, channels, outputs] = sizes;
  const Tensor split = reshape(weight, {groups, outputs, channels, window});
  if (sizes.is_depthwise()) return permute(split, {3, 0, 2, 1});
  const Shape matrix{outputs, window * channels};
  return reshape(transpose(split), groups == 1 ? matrix : spliced(matrix, 0, 0, groups));
}

/// `recipe` holds all that `pack` depends on beyond the weight.
Tensor kept_if_constant(const Weight& weight, const ir::Words& recipe, const std::function<Tensor()>& pack) {
  // With a window of one element, packing is a reshape or a transposition, which products read directly.
  if (!weight.is_constant || ir::stride_of(weight.tensor.shape(), 1) == 1) return pack();
  return kept_with(weight.tensor, ir::hash(recipe), pack);
}

/// Channels-last in and out.
Tensor correlated(const Call& call, const Convolution& convolution, const Sizes& sizes, const Tensor& x,
                  const Tensor& packed_weight) {
  const auto [rows, window, groups, channels, outputs] = sizes;
  const Shape shape = spliced({x.shape()[0], groups * outputs}, 1, 0, convolution.positions);
  const Tensor left = patches(call, convolution, x);
  if (sizes.is_depthwise()) {
    const Depthwise depthwise(convolution);
    const Tensor terms = widened_product(depthwise.patches(left), depthwise.weight(packed_weight));
    Dims axes = depthwise.window_axes();
    if (channels > 1) axes.push_back(terms.rank() - 1);
    return reshape(astype(sum(terms, axes), x.dtype()), shape);
  }
  const Tensor product = matmul(by_group(left, rows, window, groups, channels), transpose(packed_weight));
  return reshape(groups == 1 ? product : transpose(product, 0, 1), shape);
}

/// One axis of a transposed convolution as an ordinary one. Of the window, only every `stride`th element meets a given
/// element of the result, and which ones depends on its *phase*: its position modulo the stride. So each phase is a
/// small convolution, and they are the columns of one product.
struct Phases {
  explicit Phases(const Sliding& sliding)
      : spacing(sliding.dilation > 1 && sliding.size > 1 ? sliding.stride : 1),
        period(sliding.stride / spacing),
        count(std::min(period, sliding.size)),
        taps(ir::ceil_div(sliding.size, period)) {
    const std::int64_t misalignment = (period - sliding.padding % period) % period;
    if (count == period && sliding.size + misalignment <= taps * period) shift = misalignment;
    first = (sliding.padding + shift) / period;
    skipped = (sliding.padding + shift) % period;
    positions = ir::ceil_div(skipped + sliding.extent, period);
  }

  std::int64_t spacing;  ///< with a dilation the phases' windows differ, so the stride becomes zeros in the operand
  std::int64_t period, count;  ///< phases past the count meet no element
  std::int64_t taps;           ///< the window of a phase
  std::int64_t shift = 0;      ///< zeros in front of the window, where they cost no tap and save cutting the result
  std::int64_t first = 0, skipped = 0, positions = 0;  ///< the result starts `skipped` into period number `first`
};

/// [groups * outputs, channels, window...] becomes [groups, phases..., channels, outputs, taps...].
Tensor weight_of_phases(const Tensor& weight, std::int64_t groups, const std::vector<Phases>& all) {
  Tensor view = weight;
  Shape split{groups, weight.shape()[0] / groups, weight.shape()[1]};
  Dims phase_axes, tap_axes;
  for (int axis = 2; const Phases& phases : all) {
    view = zero_padded(view, axis, phases.shift, phases.taps * phases.count - phases.shift - weight.shape()[axis]);
    tap_axes.push_back(std::ssize(split));
    split.push_back(phases.taps);
    phase_axes.push_back(std::ssize(split));
    split.push_back(phases.count);
    ++axis;
  }
  const Dims order = spliced(spliced({0, 2, 1}, 3, 0, tap_axes), 1, 0, phase_axes);
  return permute(flip(reshape(view, split), tap_axes), order);
}

/// [batch, positions..., groups * phases * channels] becomes [batch, spatial..., groups * channels].
Tensor interleaved(const Tensor& x, std::int64_t groups, const std::vector<Phases>& all, std::int64_t channels) {
  const int rank = static_cast<int>(all.size());
  Shape split = with_extent(x.shape(), -1, groups), joined = with_extent(x.shape(), -1, groups * channels);
  Dims order{0};
  for (int i = 0; i < rank; ++i) {
    split.push_back(all[i].count);
    joined[i + 1] *= all[i].count;
    order = spliced(order, 2 * i + 1, 0, {i + 1, rank + 2 + i});
  }
  split.push_back(channels);
  order = spliced(order, 2 * rank + 1, 0, {rank + 1, 2 * rank + 2});
  return joined == x.shape() ? x : reshape(permute(reshape(x, split), order), joined);
}

/// The same from a depthwise convolution's patches and its `weight_of_phases`. Each phase's axis follows its
/// position's, so the sums come out in their places.
Tensor interleaved_sums(const Tensor& patches, const Tensor& weight, const std::vector<Phases>& all) {
  Shape of_patches{patches.shape()[0]}, of_weight{1}, joined = of_patches;
  Dims tap_axes;
  for (const Phases& phases : all) {
    of_patches = spliced(of_patches, std::ssize(of_patches), 0, {phases.positions, 1});
    of_weight = spliced(of_weight, std::ssize(of_weight), 0, {1, phases.count});
    joined.push_back(phases.positions * phases.count);
  }
  for (const Phases& phases : all) {
    tap_axes.push_back(std::ssize(of_weight));
    for (Shape* shape : {&of_patches, &of_weight}) shape->push_back(phases.taps);
  }
  for (Shape* shape : {&of_patches, &of_weight, &joined}) shape->push_back(patches.shape()[-1]);
  const Tensor terms = widened_product(reshape(patches, of_patches), reshape(weight, of_weight));
  return reshape(astype(sum(terms, tap_axes), patches.dtype()), joined);
}

/// Adds the phases that meet no element, and cuts off what lies outside the result.
Tensor trimmed(const Call& call, Tensor result, const Convolution& convolution, const std::vector<Phases>& all) {
  for (int i = 0; i < std::ssize(all); ++i) {
    result = spaced(call, result, i + 1, all[i].count, all[i].period);
    result = slice(result, i + 1, {all[i].skipped, all[i].skipped + convolution.slidings[i].extent});
  }
  return result;
}

}  // namespace

Tensor convolved(const Call& call, const Convolution& convolution, const Tensor& input, const Weight& weight) {
  const std::int64_t spare = spare_channels(convolution, input);
  const Tensor x = zero_padded(channels_last(input), input.rank() - 1, 0, spare);
  const Sizes sizes = sizes_of(convolution, x, weight.tensor.shape()[0]);
  const Tensor right = kept_if_constant(weight, {static_cast<std::uint64_t>(sizes.groups)},
                                        [&] { return packed(zero_padded(weight.tensor, 1, 0, spare), sizes); });
  return channels_first(correlated(call, convolution, sizes, x, right));
}

Tensor convolved_back(const Call& call, const Convolution& convolution, const Tensor& output, const Weight& weight) {
  const std::int64_t groups = convolution.groups, channels = weight.tensor.shape()[1];
  Tensor x = channels_last(output);
  std::vector<Phases> all;
  Convolution ordinary{{}, {}, groups};
  ir::Words recipe{static_cast<std::uint64_t>(groups)};
  std::int64_t outputs = groups * channels;
  for (int axis = 1; const Sliding& sliding : convolution.slidings) {
    const Phases& phases = all.emplace_back(sliding);
    x = spaced(call, x, axis, 1, phases.spacing);
    const std::int64_t before = (phases.taps - 1) * sliding.dilation - phases.first;
    ordinary.slidings.push_back({x.shape()[axis++], phases.taps, 1, before, sliding.dilation});
    ordinary.positions.push_back(phases.positions);
    outputs *= phases.count;
    for (const std::int64_t word : {phases.count, phases.shift}) recipe.push_back(static_cast<std::uint64_t>(word));
  }
  const bool is_one_to_one = channels == 1 && x.shape()[-1] == groups && groups > 1;
  const bool sums_in_place = is_one_to_one && outputs > groups && 2 + 3 * all.size() <= Dims::capacity;
  // A result that is cut anyway may as well have lines of whole vectors.
  if (sums_in_place && all.back().skipped > 0 && all.back().positions > long_line)
    ordinary.positions[-1] = all.back().positions = ir::round_up(all.back().positions, line_lanes);
  const Sizes sizes = sizes_of(ordinary, x, outputs);
  const Tensor right = kept_if_constant(weight, recipe, [&] {
    const Tensor by_phase = weight_of_phases(weight.tensor, groups, all);
    return sums_in_place ? moveaxis(by_phase, 0, -1) : packed(by_phase, sizes);
  });
  const Tensor result = sums_in_place ? interleaved_sums(patches(call, ordinary, x), right, all)
                                      : interleaved(correlated(call, ordinary, sizes, x, right), groups, all, channels);
  return channels_first(trimmed(call, result, convolution, all));
}

Tensor weight_gradient(const Call& call, const Convolution& convolution, const Tensor& input, const Tensor& output) {
  const Tensor x = channels_last(input), g = channels_last(output);
  const Sizes sizes = sizes_of(convolution, x, g.shape()[-1]);
  const auto [rows, window, groups, channels, outputs] = sizes;
  const Shape shape = spliced({groups * outputs, channels}, 2, 0, window_of(convolution));
  const Tensor right = patches(call, convolution, x);
  if (sizes.is_depthwise()) {
    const Depthwise depthwise(convolution);
    const Tensor terms = widened_product(depthwise.patches(right), depthwise.output(g));
    const Tensor sums = sum(sum(terms, depthwise.first_row_axes(terms), keepdims), depthwise.row_axes());
    return reshape(transpose(reshape(astype(sums, x.dtype()), {window, groups * channels * outputs})), shape);
  }
  const Tensor product =
      matmul(transpose(by_group(g, rows, 1, groups, outputs)), by_group(right, rows, window, groups, channels));
  return reshape(transpose(reshape(product, {groups * outputs, window, channels})), shape);
}

}  // namespace ingot
