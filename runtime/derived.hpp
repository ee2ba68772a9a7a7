// Values that are computed once from a stored one, and live as long as it does: repacked weights.
#pragma once
#include "ir/hash.hpp"
#include "runtime/value.hpp"

namespace ingot::runtime {

/// A link in a value's list, which only grows, and only at its head.
struct Derived {
  ir::Hash key;
  Value* value;  ///< stored; the link holds a reference
  Derived* next;
};

}  // namespace ingot::runtime
