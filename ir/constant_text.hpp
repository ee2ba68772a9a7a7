// One element as text that reads back to the same bits, in any locale.
#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "ir/scalar.hpp"

namespace ingot::ir {

/// "true", "-7", "0.1", "-0", "inf", "nan"; or the bits, as in "0x7fc00001", of a NaN with a payload.
std::string constant_text(Bits bits, DType dtype);

/// None if the text is no value of this type. A decimal is rounded as Op::Cast rounds.
std::optional<Bits> parse_constant(std::string_view text, DType dtype);

}  // namespace ingot::ir
