#include "tensor/call.hpp"

#include "ir/origin.hpp"

namespace ingot {

void Call::throw_formatted(Error::Kind kind, fmt::string_view format, fmt::format_args arguments) const {
  const std::string message = fmt::vformat(format, arguments), place = ir::place_of(origin_);
  if (place.empty()) ingot::fail(kind, "{}: {}", origin_.operation, message);
  ingot::fail(kind, "{}: {} ({})", origin_.operation, message, place);
}

std::string describe(const Tensor& tensor) { return ir::to_string(tensor.dtype(), tensor.shape()); }

std::string describe(const Number& number) {
  switch (number.dtype) {
    case DType::Bool: return fmt::format("{}", number.bits != 0);
    case DType::I64: return fmt::format("{}", static_cast<std::int64_t>(number.bits));
    case DType::U64: return fmt::format("{}", number.bits);
    default: break;
  }
  const std::string text = fmt::format("{}", ir::to_double(number.bits, number.dtype));
  const bool looks_like_integer = text.find_first_not_of("-0123456789") == std::string::npos;
  return looks_like_integer ? text + ".0" : text;
}

std::string describe(const Operand& operand) {
  return operand.is_number() ? describe(operand.number()) : describe(operand.tensor());
}

}  // namespace ingot
