#include "codegen/schedule/gpu/product/hopper/mapped.hpp"

#include <algorithm>

#include "codegen/schedule/gpu/product/split.hpp"

namespace ingot::codegen::gpu::hopper {
namespace {

constexpr std::int64_t max_coordinate = 1 << 30;
constexpr std::int64_t min_repacked = 1 << 16;  // elements that are worth a launch

}  // namespace

bool is_stored_across(const Product& product, const Factor& factor) {
  const std::optional<Strided> strided = product.strided(factor);
  return strided && !factor.is_turned && strided->outer_stride == 1 && strided->depth_stride > 1;
}

std::optional<Mapped> as_mapped_in_place(const Strided& strided, DType dtype, bool is_turned, std::int64_t outer,
                                         std::int64_t depth) {
  const int piece = piece_bytes / ir::size_of(dtype);
  const std::int64_t columns = is_turned ? outer : depth, rows = is_turned ? depth : outer;
  const auto [step, pitch] = is_turned ? std::pair(strided.outer_stride, strided.depth_stride)
                                       : std::pair(strided.depth_stride, strided.outer_stride);
  const Mapped mapped{columns, rows, rows == 1 ? ir::round_up(columns, piece) : pitch, strided.input};
  const bool is_aligned =
      step == 1 && mapped.pitch > 0 && mapped.pitch % piece == 0 && strided.start_multiple % piece == 0;
  if (!is_aligned || std::max({columns, rows, strided.input_size / piece}) > max_coordinate) return std::nullopt;
  return mapped;
}

std::optional<Mapped> as_mapped(const Product& product, const Factor& factor) {
  const std::optional<Strided> strided = product.strided(factor);
  if (!strided) return std::nullopt;
  if (const auto in_place =
          as_mapped_in_place(*strided, product.factor_type, factor.is_turned, factor.outer, product.depth))
    return in_place;

  // Not what is read once anyway, nor a broadcast or windows, which a copy would make larger.
  const std::int64_t columns = factor.is_turned ? factor.outer : product.depth,
                     rows = factor.outer * product.depth / columns;
  Mapped mapped{columns, rows, ir::round_up(columns, line_length(product))};
  const std::int64_t size = product.batches * rows * columns, uses = factor.is_left ? product.columns : product.rows;
  if (uses <= max_width || size < min_repacked || size > strided->input_size ||
      product.batches * rows * mapped.pitch > max_coordinate)
    return std::nullopt;
  const auto sibling = std::ranges::find(product.rights, factor.product, &Factor::product) - product.rights.begin();
  mapped.scratch = first_repacked_scratch(product) + (factor.is_left ? 0 : 1 + static_cast<int>(sibling));
  return mapped;
}

std::optional<Mapped> as_mapped_in_place(const Product& product, const Factor& factor) {
  const std::optional<Mapped> mapped = as_mapped(product, factor);
  return mapped && mapped->input != ir::no_node ? mapped : std::nullopt;
}

}  // namespace ingot::codegen::gpu::hopper
