// Loads and stores, in the widest pieces that their alignment and the memory allow.
#pragma once
#include <span>

#include "codegen/shader/dialect.hpp"

namespace ingot::codegen::shader {

struct Access {
  kir::Memory memory;
  kir::Type type;
  int alignment;
  DType index_type;
  Lanes index;
  Lanes mask;  ///< empty where there is none
};

/// The word that holds these narrow lanes.
std::string pack_fields(const Dialect& dialect, DType dtype, std::span<const Lane> lanes);

/// The lanes refer to variables whose names start with `name`.
Lanes load(Text& out, const Dialect& dialect, const std::string& name, const Access& access);
void store(Text& out, const Dialect& dialect, const Access& access, const Lanes& value);
void atomic_add(Text& out, const Dialect& dialect, const Access& access, const Lanes& value);

}  // namespace ingot::codegen::shader
