// Printing a tensor as nested lists, with "..." for the middle of a large one.
#include <algorithm>
#include <cmath>
#include <ostream>

#include "ingot/quantization.hpp"
#include "ingot/views.hpp"
#include "tensor/composite.hpp"
#include "tensor/host_data.hpp"

namespace ingot {
namespace {

constexpr std::int64_t most_printed_whole = 1000;
constexpr std::int64_t usual_edge = 3;
/// With many axes, even the edges are long. Past this many elements, each end of an axis shows only one.
constexpr std::int64_t most_printed_edges = 10000;
constexpr std::size_t line_width = 100;

/// How many entries to print at each end of an axis.
std::int64_t edge_length(const Shape& shape) {
  if (ir::element_count(shape) <= most_printed_whole) return most_printed_whole;
  std::int64_t printed = 1;
  for (const std::int64_t extent : shape) printed *= std::min(extent, 2 * usual_edge);
  return printed <= most_printed_edges ? usual_edge : 1;
}

Tensor edges_of(const Call& call, Tensor x, std::int64_t edge) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] <= 2 * edge) continue;
    const Tensor place = iota(call, 2 * edge, x.device());
    x = take(x, where(place < edge, place, place - 2 * edge), axis);
  }
  return x;
}

/// Floats get enough digits to tell them from their neighbours.
std::string element_text(ir::Bits bits, DType dtype) {
  if (dtype == DType::Bool) return bits != 0 ? "true" : "false";
  if (ir::is_unsigned(dtype)) return fmt::format("{}", bits);
  if (ir::is_signed(dtype)) return fmt::format("{}", ir::to_integer(bits, dtype));
  const double value = ir::to_double(bits, dtype);
  if (std::isnan(value)) return "nan";
  if (ir::size_of(dtype) < 4) return fmt::format("{:.5g}", value);
  return dtype == DType::F32 ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
}

class Printer {
 public:
  Printer(const Call& call, const Tensor& tensor) : shape_(tensor.shape()), edge_(edge_length(shape_)) {
    const Tensor shown = edges_of(call, tensor, edge_);
    const HostBytes data = download(call, shown);
    for (std::size_t i = 0; std::cmp_less(i, shown.size()); ++i) {
      elements_.push_back(element_text(element_at(data.span(), shown.dtype(), i), shown.dtype()));
      width_ = std::max(width_, elements_.back().size());
    }
    write(0);
  }

  const std::string& text() const { return text_; }

 private:
  void write(int axis) {
    if (axis == std::ssize(shape_)) {
      text_ += fmt::format("{:>{}}", elements_[next_++], width_);
      return;
    }
    text_ += '[';
    for (std::int64_t i = 0; i < std::min(shape_[axis], 2 * edge_); ++i) {
      if (i > 0) separate(axis);
      if (i == edge_ && shape_[axis] > 2 * edge_) {
        text_ += "...";
        separate(axis);
      }
      write(axis + 1);
    }
    text_ += ']';
  }

  /// Elements share a line while they fit; rows get a line each, and matrices a blank line between them.
  void separate(int axis) {
    text_ += ',';
    const auto inner_axes = shape_.size() - 1 - static_cast<std::size_t>(axis);
    const std::size_t column = text_.size() - line_start_;
    if (inner_axes == 0 && column + 1 + width_ < line_width) {
      text_ += ' ';
      return;
    }
    text_ += inner_axes > 1 ? "\n\n" : "\n";
    line_start_ = text_.size();
    text_.append(static_cast<std::size_t>(axis) + 1, ' ');
  }

  const Shape& shape_;
  std::int64_t edge_;
  std::vector<std::string> elements_;
  std::size_t width_ = 0, next_ = 0, line_start_ = 0;
  std::string text_;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  // An operator cannot know its caller's line, so a tensor that holds nothing is refused by `size`, which cites none.
  const bool is_empty = tensor.size() == 0;
  const Composite call("print", tensor.value()->primitive.origin.line);
  const DeviceScope scope(tensor.device());  // or a Recording would capture the slices that are read
  const std::string elements = is_empty ? "[]" : Printer(call, tensor).text();
  out << fmt::format("{} {} on {}", elements, describe(tensor), tensor.device().name());
  if (const std::optional<Scheme> scheme = scheme_of(tensor)) out << ", held as " << *scheme;
  return out;
}

}  // namespace ingot
