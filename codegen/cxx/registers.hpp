// How values of the kernel IR lie in C++ variables.
//
// A vector is one variable for each lane, except that F16 and BF16 lie two lanes to a u32. A scalar of those types is
// the low half of its u32, and the high half is anything. Integers are held unsigned, so that their arithmetic wraps.
// A fragment is one variable, of a type that the dialect defines.
#pragma once
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/text.hpp"
#include "ir/scalar.hpp"

namespace ingot::codegen::cxx {

using Expressions = std::vector<std::string>;

/// Gives an expression for a lane, or for a register.
using Generator = std::function<std::string(int)>;

/// A value whose registers are names or literals: they need no parentheses, and cost nothing to repeat.
struct Registers {
  kir::Type type;
  Expressions names;

  const std::string& operator[](int position) const { return names[static_cast<std::size_t>(position)]; }
  /// Whether every register is the same one.
  bool is_uniform() const;
  /// The bits of a lane that is an integer literal of 32 or 64 bits.
  std::optional<ir::Bits> known(int lane) const;
  /// A lane with its sign, and a half type's as a float.
  std::string number(int lane) const;
  /// A lane as an unsigned integer. A half type's has anything above its 16 bits.
  std::string bits(int lane) const;
};

std::string_view register_type(DType dtype);
std::string_view register_type(kir::Type type);
int register_count(kir::Type type);

/// Exact, whatever the locale. A half type's fills both halves.
std::string literal(DType dtype, ir::Bits bits);

Expressions generate(int count, const Generator& generator);

/// The registers of a value whose lanes are these numbers, which a half type rounds.
Expressions from_numbers(kir::Type type, const Generator& number);
/// The registers of a value whose lanes are the low bits of these unsigned integers.
Expressions from_bits(kir::Type type, const Generator& bits);

}  // namespace ingot::codegen::cxx
