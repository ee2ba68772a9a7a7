// Values that are computed once from a stored one, and live as long as it does: repacked weights.
#pragma once
#include <functional>

#include "ir/hash.hpp"
#include "runtime/value.hpp"

namespace ingot::runtime {

/// A link in a value's list, which only grows, and only at its head.
struct Derived {
  ir::Hash key;
  Value* value;  ///< stored; the link holds a reference
  Derived* next;
};

/// What is kept with `source` under this key, with a new reference. The first time, `record` records it, with one
/// reference, and it is computed apart from the thread's pending work. Null if it cannot be kept.
Value* derived(Value& source, ir::Hash key, const std::function<Value*()>& record);

}  // namespace ingot::runtime
