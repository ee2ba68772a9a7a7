// Indented C++ statements, and the variables that they declare.
#pragma once
#include "codegen/cxx/registers.hpp"

namespace ingot::codegen::cxx {

class Writer : public Text {
 public:
  /// Constants named `name`, or `name_0`, `name_1`, ... Equal expressions share one, and a mere name needs none.
  Registers define(const std::string& name, kir::Type type, const Expressions& expressions);
  /// Variables for assign(), named likewise.
  Registers declare(const std::string& name, kir::Type type);
  void assign(const Registers& variables, const Expressions& expressions);
  /// Constants with what the variables hold now.
  Registers snapshot(const std::string& name, const Registers& variables);
};

}  // namespace ingot::codegen::cxx
