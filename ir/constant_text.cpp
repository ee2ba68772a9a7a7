#include "ir/constant_text.hpp"

#include <fmt/format.h>

#include <bit>
#include <charconv>

#include "ir/types.hpp"

namespace ingot::ir {
namespace {

constexpr std::string_view bits_prefix = "0x";

template <class T>
std::optional<T> parse_all(std::string_view text, auto... base) {
  T value{};
  const char* const end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value, base...);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

std::optional<Bits> parse_unsigned(std::string_view text, DType dtype, int base) {
  const std::optional value = parse_all<Bits>(text, base);
  return value && static_cast<int>(std::bit_width(*value)) <= 8 * size_of(dtype) ? value : std::nullopt;
}

std::optional<Bits> parse_signed(std::string_view text, DType dtype) {
  const std::optional value = parse_all<std::int64_t>(text);
  if (!value) return std::nullopt;
  const Bits bits = from_integer(*value, dtype);
  return to_integer(bits, dtype) == *value ? std::optional(bits) : std::nullopt;
}

std::optional<Bits> parse_float(std::string_view text, DType dtype) {
  if (text.starts_with(bits_prefix)) return parse_unsigned(text.substr(bits_prefix.size()), dtype, 16);
  std::optional<double> value = parse_all<double>(text);
  if (dtype != DType::F64) value = parse_all<float>(text);
  return value ? std::optional(from_double(*value, dtype)) : std::nullopt;
}

}  // namespace

std::string constant_text(Bits bits, DType dtype) {
  if (dtype == DType::Bool) return bits != 0 ? "true" : "false";
  if (is_unsigned(dtype)) return fmt::format("{}", bits);
  if (is_signed(dtype)) return fmt::format("{}", to_integer(bits, dtype));
  const double value = to_double(bits, dtype);
  std::string text = dtype == DType::F64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
  if (parse_float(text, dtype) == bits) return text;
  return fmt::format("{}{:x}", bits_prefix, bits);
}

std::optional<Bits> parse_constant(std::string_view text, DType dtype) {
  if (is_unsigned(dtype)) return parse_unsigned(text, dtype, 10);
  if (is_signed(dtype)) return parse_signed(text, dtype);
  if (is_float(dtype)) return parse_float(text, dtype);
  return text == "true" || text == "false" ? std::optional<Bits>(text == "true") : std::nullopt;
}

}  // namespace ingot::ir
