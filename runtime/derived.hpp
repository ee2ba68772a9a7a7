// Values that are computed once from a stored one, and live as long as it does: repacked weights, and its
// aliases on other streams.
#pragma once
#include <functional>

#include "ir/hash.hpp"
#include "runtime/reference.hpp"

namespace ingot::runtime {

/// A link in a value's list, which only grows, and only at its head.
struct Derived {
  ir::Hash key;
  Value* value;  ///< stored; the link holds a reference
  Derived* next;
};

/// What is kept with a stored value under this key. The first time, `make` gives it, stored. Null if that does.
Reference kept_with(Value& source, ir::Hash key, const std::function<Reference()>& make);

/// The same, with a new reference, for what `record` records with one reference. It is computed apart from the thread's
/// pending work. Null if it cannot be kept.
Value* derived(Value& source, ir::Hash key, const std::function<Value*()>& record);

}  // namespace ingot::runtime
