#pragma once
#include <memory>

#include "runtime/value.hpp"

namespace ingot::runtime {

struct Release {
  void operator()(Value* value) const noexcept { release(value); }
};

/// Owns one reference to a value.
using Reference = std::unique_ptr<Value, Release>;

inline Reference retained(Value& value) {
  retain(&value);
  return Reference(&value);
}

}  // namespace ingot::runtime
