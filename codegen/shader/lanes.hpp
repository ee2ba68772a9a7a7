// A value in the source of a shader. Each of its lanes is a scalar of its own, as it is on a GPU.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "codegen/text.hpp"
#include "ir/scalar.hpp"

namespace ingot::codegen::shader {

using Texts = std::vector<std::string>;

/// Bool, U32, U64, F32 or F64. Integers are held unsigned, and types below 32 bits as their bits, extended with zeros.
DType register_type(DType dtype);

struct Lane {
  std::string text;  ///< an expression of the register type that is cheap to repeat, and needs no parentheses
  std::optional<ir::Bits> constant = {};
  /// Where the lane is one of several narrow fields of a word: that word's name, and which field.
  std::string word = {};
  int field = 0;
};
using Lanes = std::vector<Lane>;

/// Field number `field` of a word that holds elements of `dtype`.
Lane field_of(const std::string& word, DType dtype, int field);

}  // namespace ingot::codegen::shader
