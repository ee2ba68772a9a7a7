#include "ingot/manipulation.hpp"
#include "nn/checks.hpp"
#include "nn/taps.hpp"
#include "tensor/composite.hpp"
#include "tensor/indexing.hpp"

namespace ingot {
namespace {

using enum Interpolation;

const Number zero = literal(0);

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
