#include "codegen/shader/dialect.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ingot::codegen::shader {

std::optional<std::string> decimal(DType dtype, ir::Bits bits) {
  const double value = ir::to_double(bits, dtype);
  const double least = dtype == DType::F32 ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  if (bits != 0 && (!std::isfinite(value) || std::abs(value) < least)) return std::nullopt;
  const std::string digits = fmt::format("{}", value);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

bool contains(const kir::Block& block, const std::function<bool(const kir::Instruction&)>& test) {
  return std::ranges::any_of(block.instructions, [&](const kir::Instruction& instruction) {
    return test(instruction) ||
           std::ranges::any_of(instruction.blocks, [&](const kir::Block& nested) { return contains(nested, test); });
  });
}

}  // namespace ingot::codegen::shader
