#include "codegen/cxx/registers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "ir/types.hpp"

namespace ingot::codegen::cxx {
namespace {

std::string float_from_bits(DType dtype, const std::string& bits) {
  return fmt::format("{}({})", dtype == DType::F32 ? "__uint_as_float" : "__longlong_as_double", bits);
}

std::string float_literal(DType dtype, ir::Bits bits) {
  const bool single = dtype == DType::F32;
  const auto as_float = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  const double value = single ? as_float : std::bit_cast<double>(bits);
  const int kind = single ? std::fpclassify(as_float) : std::fpclassify(value);
  if (kind != FP_NORMAL && kind != FP_ZERO) return float_from_bits(dtype, fmt::format("{:#x}", bits));
  // Nine digits of a float survive a compiler that reads them as a double first; its shortest form may not.
  std::string text = single ? fmt::format("{:.9g}", value) : fmt::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  if (single) text += 'f';
  return std::signbit(value) ? "(" + text + ")" : text;
}

}  // namespace

bool Registers::is_uniform() const { return std::ranges::count(names, names.front()) == std::ssize(names); }

std::optional<ir::Bits> Registers::known(int lane) const {
  if (!ir::is_integer(type.dtype)) return std::nullopt;
  const std::string& name = (*this)[lane];
  ir::Bits value = 0;
  if (std::from_chars(name.data(), name.data() + name.size(), value).ec != std::errc()) return std::nullopt;
  return value;
}

std::string Registers::number(int lane) const {
  const std::optional<ir::Bits> value = known(lane);
  if (type.dtype == DType::I32 && value && *value <= INT32_MAX) return fmt::format("{}", *value);
  const std::string_view dtype = ir::name(type.dtype);
  if (ir::is_half(type.dtype))
    return fmt::format("{}_{}({})", dtype, lane % 2 == 0 ? "low" : "high", (*this)[lane / 2]);
  if (ir::is_fp8(type.dtype)) return fmt::format("from_{}({})", dtype, (*this)[lane]);
  return ir::is_signed(type.dtype) ? fmt::format("{}({})", dtype, (*this)[lane]) : (*this)[lane];
}

std::string Registers::bits(int lane) const {
  if (ir::is_half(type.dtype)) return lane % 2 == 0 ? (*this)[lane / 2] : fmt::format("({} >> 16)", (*this)[lane / 2]);
  if (type.dtype == DType::F32) return fmt::format("__float_as_uint({})", (*this)[lane]);
  if (type.dtype == DType::F64) return fmt::format("u64(__double_as_longlong({}))", (*this)[lane]);
  return (*this)[lane];
}

std::string_view register_type(DType dtype) {
  switch (dtype) {
    case DType::Bool: return "bool";
    case DType::I8:
    case DType::U8:
    case DType::F8E4M3:
    case DType::F8E5M2: return "u8";
    case DType::I16:
    case DType::U16: return "u16";
    case DType::I32:
    case DType::U32:
    case DType::F16:
    case DType::BF16: return "u32";
    case DType::I64:
    case DType::U64: return "u64";
    case DType::F32: return "float";
    default: return "double";
  }
}

std::string_view register_type(kir::Type type) {
  if (type.fragment == kir::Fragment::None) return register_type(type.dtype);
  if (type.dtype == DType::F64) return type.fragment == kir::Fragment::Sum ? "WideSum" : "double2";
  return type.fragment == kir::Fragment::Sum ? "Sum" : "Factor";
}

int register_count(kir::Type type) {
  if (type.fragment != kir::Fragment::None) return 1;
  return ir::is_half(type.dtype) ? (type.lanes + 1) / 2 : type.lanes;
}

std::string literal(DType dtype, ir::Bits bits) {
  if (dtype == DType::Bool) return bits != 0 ? "true" : "false";
  if (ir::is_half(dtype)) return fmt::format("{:#010x}u", bits << 16 | bits);
  if (ir::size_of(dtype) < 4) return fmt::format("{}({})", register_type(dtype), bits);
  if (ir::is_float(dtype)) return float_literal(dtype, bits);
  return fmt::format("{}{}", bits, ir::size_of(dtype) == 4 ? "u" : "ull");
}

Expressions generate(int count, const Generator& generator) {
  Expressions expressions;
  for (int i = 0; i < count; ++i) expressions.push_back(generator(i));
  return expressions;
}

Expressions from_numbers(kir::Type type, const Generator& number) {
  if (ir::is_fp8(type.dtype)) {
    return generate(type.lanes, [&](int i) { return fmt::format("to_{}({})", ir::name(type.dtype), number(i)); });
  }
  if (!ir::is_half(type.dtype)) return generate(type.lanes, number);
  return generate(register_count(type), [&](int i) {
    return fmt::format("to_{}x2({}, {})", ir::name(type.dtype), number(2 * i),
                       type.lanes == 1 ? "0.0f" : number(2 * i + 1));
  });
}

Expressions from_bits(kir::Type type, const Generator& bits) {
  return generate(register_count(type), [&](int i) {
    if (type.dtype == DType::Bool) return fmt::format("u8({}) != 0", bits(i));
    if (!ir::is_float(type.dtype) || ir::is_fp8(type.dtype))
      return fmt::format("{}({})", register_type(type.dtype), bits(i));
    if (!ir::is_half(type.dtype)) return float_from_bits(type.dtype, bits(i));
    return type.lanes == 1 ? fmt::format("u32({})", bits(0))
                           : fmt::format("pair({}, {})", bits(2 * i), bits(2 * i + 1));
  });
}

}  // namespace ingot::codegen::cxx
