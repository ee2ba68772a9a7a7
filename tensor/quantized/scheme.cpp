#include "tensor/quantized/scheme.hpp"

#include <fmt/core.h>

#include <ostream>

#include "tensor/checks.hpp"

namespace ingot {
namespace quantized {
namespace {

using Kind = Granularity::Kind;

std::string_view name_in(const auto& names, auto value) {
  const auto at = static_cast<std::size_t>(value);
  return at < names.size() ? names[at] : "unknown";
}

std::string granularity_problem(const Granularity& granularity, DType dtype, const Shape& shape) {
  const auto [kind, axis, size] = granularity;
  const std::string tensor = ir::to_string(dtype, shape);
  if (kind == Kind::Tensor) return {};
  if (axis < -std::ssize(shape) || axis >= std::ssize(shape)) {
    return fmt::format("axis {} is out of range for {}", axis, tensor);
  }
  if (kind == Kind::Axis) return {};
  if (size < 1) return fmt::format("the block size {} is not positive", size);
  if (shape[axis] % size == 0) return {};
  return fmt::format("the block size {} does not divide the {} elements along axis {} of {}", size, shape[axis], axis,
                     tensor);
}

}  // namespace

DType values_type(const Scheme& scheme) {
  switch (scheme.format) {
    case Format::I8: return scheme.zero_point ? DType::U8 : DType::I8;
    case Format::F8E4M3: return DType::F8E4M3;
    case Format::F8E5M2: return DType::F8E5M2;
    default: return DType::U32;
  }
}

DType scales_type(const Scheme& scheme) {
  using enum DType;
  return std::array{F32, F16, BF16, F8E4M3, U8}[static_cast<std::size_t>(scheme.scales)];
}

Shape values_shape(const Scheme& scheme, const Shape& shape) {
  return ir::with_extent(shape, -1, ir::ceil_div(shape[-1], codes_per_value(scheme.format)));
}

Shape scales_shape(const Scheme& scheme, const Shape& shape) {
  const auto [kind, axis, size] = scheme.granularity;
  if (kind == Kind::Block) return ir::with_extent(shape, axis, shape[axis] / size);
  Shape result;
  for (int i = 0; i < std::ssize(shape); ++i) result.push_back(kind == Kind::Axis && i == axis ? shape[i] : 1);
  return result;
}

std::string scheme_problem(const Scheme& scheme, DType dtype, const Shape& shape) {
  if (scheme.format > Format::F4E2M1 || scheme.scales > ScaleType::E8M0 || scheme.granularity.kind > Kind::Block) {
    return "the scheme has a value that its enum lacks";
  }
  if (scheme.zero_point && !is_integer(scheme.format)) {
    return fmt::format("only integers have zero points, not {}", name_in(format_names, scheme.format));
  }
  const std::string tensor = ir::to_string(dtype, shape);
  if (dtype < DType::F16 || dtype > DType::F64) return fmt::format("{} is not f16, bf16, f32 or f64", tensor);
  if (const char* problem = shape_problem(shape)) return fmt::format("the shape {} {}", ir::to_string(shape), problem);
  if (shape.empty() || shape.size() == Dims::capacity) {
    return fmt::format("{} does not have 1 to {} axes", tensor, Dims::capacity - 1);
  }
  if (ir::element_count(shape) == 0) return fmt::format("{} has no elements", tensor);
  return granularity_problem(scheme.granularity, dtype, shape);
}

Scheme normalized(Scheme scheme, int rank) {
  auto& [kind, axis, size] = scheme.granularity;
  axis = kind == Kind::Tensor ? 0 : (axis + rank) % rank;
  if (kind != Kind::Block) size = 0;
  return scheme;
}

std::string to_string(const Scheme& scheme) {
  const auto [kind, axis, size] = scheme.granularity;
  std::string text(name_in(format_names, scheme.format));
  if (kind == Kind::Tensor) text += " as one block";
  if (kind == Kind::Axis) text += fmt::format(" for each position on axis {}", axis);
  if (kind == Kind::Block) text += fmt::format(" in blocks of {} along axis {}", size, axis);
  return fmt::format("{}, with {} scales{}", text, name_in(scale_names, scheme.scales),
                     scheme.zero_point ? " and zero points" : "");
}

}  // namespace quantized

std::ostream& operator<<(std::ostream& out, const Scheme& scheme) { return out << quantized::to_string(scheme); }

}  // namespace ingot
