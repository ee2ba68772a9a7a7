// The text of one MLIR function, line by line.
#pragma once
#include <fmt/core.h>

#include <optional>
#include <set>
#include <span>
#include <string>

#include "codegen/mlir/offsets.hpp"

namespace ingot::codegen::mlir {

/// A value of the MLIR function.
struct Operand {
  std::string name;
  kir::Type type;
  std::optional<ir::Bits> constant = {};  ///< in every lane
  Offsets offsets = {};
};

/// Bool is i1, and a half type is the i16 of its bits.
std::string spell(kir::Type type);
std::string names_of(std::span<const Operand> operands);
std::string types_of(std::span<const Operand> operands);

class Printer {
 public:
  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    print(fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  /// Prints an operation with one result.
  template <class... Arguments>
  Operand define(kir::Type type, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    Operand result = fresh(type);
    print(result.name + " = " + fmt::format(format, std::forward<Arguments>(arguments)...));
    return result;
  }

  Operand fresh(kir::Type type) { return {"%" + std::to_string(names_++), type}; }
  Operand constant(kir::Type type, ir::Bits bits);
  /// An operation whose operands and result have one type.
  Operand apply(std::string_view operation, std::initializer_list<Operand> operands);
  Operand convert(std::string_view operation, const Operand& operand, DType to);
  Operand compare(std::string_view predicate, const Operand& a, const Operand& b);
  Operand select(const Operand& condition, const Operand& a, const Operand& b);
  Operand lane(const Operand& vector, std::uint64_t number);
  Operand ramp(kir::Type type);
  /// The lanes of `second` are numbered after those of `first`.
  Operand shuffle(const Operand& first, const Operand& second, std::span<const int> lanes);
  /// `count` of a vector's lanes.
  Operand pick(const Operand& vector, int first, int count, int step = 1);
  Operand pack(std::span<const Operand> scalars);

  /// Adds a line before the function, once.
  void declare(std::string declaration) { declarations_.insert(std::move(declaration)); }
  std::string text() const;

 private:
  /// Indents by the braces that open and close regions.
  void print(std::string_view line);

  std::string body_;
  std::set<std::string> declarations_;
  std::size_t depth_ = 0;
  int names_ = 0;
};

}  // namespace ingot::codegen::mlir
