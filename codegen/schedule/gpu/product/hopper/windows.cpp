#include "codegen/schedule/gpu/product/hopper/windows.hpp"

#include <algorithm>

#include "codegen/schedule/gpu/product/hopper/mapped.hpp"
#include "ir/access.hpp"
#include "ir/strides.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

using ir::Index;
using ir::NodeId;
using ir::Op;

// The hardware's limits. It has this many bits for each axis's offsets, by the number of axes.
constexpr std::array offset_bits{16, 8, 5};
constexpr std::int64_t max_stride = 8, max_elements = std::int64_t{1} << 31;
// CUTLASS patches the descriptors that drivers up to CUDA 13.1 make for smaller tensors.
constexpr std::int64_t min_bytes = 128 << 10;

class Finder {
 public:
  Finder(const ir::Graph& graph, const Product& product, const Factor& factor)
      : graph_(graph), product_(product), factor_(factor) {}

  std::optional<Windows> find() {
    for (NodeId id = factor_.node; ir::is_view(graph_[id].op); id = graph_[id].operand_ids[0]) {
      if (graph_[id].op == Op::Unfold) unfolds_.push_back(&graph_[id]);
    }
    if (unfolds_.empty() || std::ssize(unfolds_) > kir::Images::max_axes) return std::nullopt;
    const NodeId padded = unfolds_.back()->operand_ids[0];
    if (!lies_over(padded) || !locate(unpadded(padded))) return std::nullopt;
    return found_;
  }

 private:
  // Supposes that the last Unfold is that of the innermost axis, and so on, and then checks every element's place.
  bool lies_over(NodeId padded) {
    const Shape& shape = graph_[padded].shape;
    if (shape.size() != unfolds_.size() + 2 || shape[-1] % product_.batches != 0) return false;
    found_.channels = shape[-1] / product_.batches;
    found_.images = {.channels = shape[-1], .count = shape[0], .axis_count = unfolds_.size()};
    const Index zero = indices_.constant(0), batch = indices_.variable(product_.batches);
    const Index channel = indices_.variable(found_.channels);
    Index window = indices_.variable(shape[0]), element = zero, pixel = window;
    for (int axis = 1; axis <= std::ssize(unfolds_); ++axis) {
      const ir::Node& unfold = *unfolds_[unfolds_.size() - axis];
      const std::int64_t count = unfold.shape[unfold.axis], size = unfold.shape[unfold.axis + 1];
      const std::int64_t stride = count > 1 ? unfold.step : 1, dilation = size > 1 ? unfold.start : 1;
      if ((count - 1) * stride + (size - 1) * dilation >= shape[axis]) return false;
      const Index position = indices_.variable(count), offset = indices_.variable(size);
      window = indices_.multiply_add(window, count, position);
      element = indices_.multiply_add(element, size, offset);
      const Index along = indices_.multiply_add(position, stride, indices_.multiply_add(offset, dilation, zero));
      pixel = indices_.multiply_add(pixel, shape[axis], along);
      found_.axes.insert(found_.axes.begin(), {size, dilation});
      found_.images.axes()[unfolds_.size() - axis] = {shape[axis], 0, 0, count, stride};
    }
    const Index place = indices_.multiply_add(element, found_.channels, channel);
    const auto [outer, depth] = factor_.is_turned ? std::pair(place, window) : std::pair(window, place);
    if (indices_.highest(outer) + 1 != factor_.outer || indices_.highest(depth) + 1 != product_.depth) return false;
    Index at = product_.factor_index(indices_, factor_, batch, outer, depth);
    for (NodeId id = factor_.node; id != padded; id = graph_[id].operand_ids[0])
      at = ir::operand_index(indices_, graph_, graph_[id], 0, at);
    return at == indices_.multiply_add(pixel, shape[-1], indices_.multiply_add(batch, found_.channels, channel));
  }

  // Passes the zeros around the images, and cuts that are made after those.
  NodeId unpadded(NodeId id) {
    const std::span axes = found_.images.axes();
    for (std::vector<bool> has_zeros(axes.size());;) {
      const ir::Node& node = graph_[id];
      const std::optional<int> kept = ir::padded_operand(graph_, node);
      const std::size_t axis = axes.size() - node.axis;
      if (node.op == Op::Reshape && node.shape == graph_[node.operand_ids[0]].shape) {
        id = node.operand_ids[0];
      } else if (kept && axis < axes.size()) {
        has_zeros[axis] = true;
        axes[axis].first -= *kept * graph_[node.operand_ids[0]].shape[node.axis];
        id = node.operand_ids[*kept];
      } else if (node.op == Op::Slice && node.step == 1 && axis < axes.size() && !has_zeros[axis]) {
        axes[axis].first += node.start;
        id = node.operand_ids[0];
      } else {
        return id;
      }
    }
  }

  /// Of a node that is only views of an Input, which it notes.
  std::optional<ir::Strided> layout_of(NodeId id) {
    const ir::Node& node = graph_[id];
    if (node.op == Op::Input) {
      found_.input = id;
      return ir::Strided{ir::row_major_strides(node.shape)};
    }
    const std::optional<ir::Strided> inner = ir::is_view(node.op) ? layout_of(node.operand_ids[0]) : std::nullopt;
    return inner ? ir::viewed(node, graph_[node.operand_ids[0]].shape, *inner) : std::nullopt;
  }

  bool locate(NodeId images) {
    const std::optional<ir::Strided> layout = layout_of(images);
    if (!layout) return false;
    const Shape& shape = graph_[images].shape;
    // An axis of one element may have any pitch, and is given one that is aligned.
    const auto pitch_of = [&](int axis) { return shape[axis] > 1 ? layout->strides[axis] : shape[-1]; };
    found_.images.start = layout->offset;
    found_.images.pitch = pitch_of(0);
    for (int axis = -2; kir::Images::Axis& its : found_.images.axes()) {
      its.extent = shape[axis];
      its.pitch = pitch_of(axis--);
    }
    return pitch_of(-1) == 1;
  }

  const ir::Graph& graph_;
  const Product& product_;
  const Factor& factor_;
  ir::Indices indices_;
  std::vector<const ir::Node*> unfolds_;  // the last first
  Windows found_;
};

bool fits_hardware(const Windows& windows, const Product& product, std::int64_t input_size) {
  const kir::Images& images = windows.images;
  const int bytes = ir::size_of(product.factor_type), piece = piece_bytes / bytes;
  const auto is_pitch = [&](std::int64_t pitch) { return pitch > 0 && pitch % piece == 0; };
  const std::int64_t range = std::int64_t{1} << offset_bits[images.axis_count - 1];
  const auto is_corner = [&](std::int64_t offset) { return -range / 2 <= offset && offset < range / 2; };
  std::int64_t size = images.count * images.channels, count = images.count;
  for (std::size_t i = 0; const kir::Images::Axis& axis : images.axes()) {
    const auto [taps, dilation] = windows.axes[i++];
    if (!is_pitch(axis.pitch) || axis.stride > max_stride || (taps - 1) * dilation >= range || !is_corner(axis.first) ||
        !is_corner(axis.last() - (axis.extent - 1)))
      return false;
    size *= axis.extent;
    count *= axis.windows;
  }
  return windows.channels % line_length(product) == 0 && is_pitch(images.pitch) && images.start % piece == 0 &&
         size * bytes >= min_bytes && std::max(input_size / piece, 2 * count) < max_elements;
}

}  // namespace

kir::Values Windows::coordinates(kir::Builder& b, kir::Value batch, kir::Value window, kir::Value place) const {
  kir::Value element = b.quotient(place, channels);
  kir::Values all{b.add(b.mul(batch, channels), b.remainder(place, channels))}, offsets;
  for (std::size_t i = 0; const kir::Images::Axis& axis : images.axes()) {
    const auto [size, dilation] = axes[i++];
    all.push_back(b.add(b.mul(b.remainder(window, axis.windows), axis.stride), axis.first));
    offsets.push_back(b.mul(b.remainder(element, size), dilation));
    window = b.quotient(window, axis.windows);
    element = b.quotient(element, size);
  }
  all.push_back(window);
  all.insert(all.end(), offsets.begin(), offsets.end());
  return all;
}

std::optional<Windows> as_windows(const Problem& problem, const Product& product, const Factor& factor) {
  if (!problem.is_exact() || as_mapped(product, factor)) return std::nullopt;
  const std::optional<Windows> found = Finder(problem.graph(), product, factor).find();
  return found && fits_hardware(*found, product, problem.graph()[found->input].size()) ? found : std::nullopt;
}

}  // namespace ingot::codegen::gpu::hopper
