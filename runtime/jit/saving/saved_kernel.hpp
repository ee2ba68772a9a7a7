// A compiled kernel, as caches and state folders keep it.
#pragma once
#include <string_view>

#include "ir/hash.hpp"
#include "runtime/driver.hpp"

namespace ingot::runtime {

struct SavedKernel {
  ir::Hash key;      ///< of its kernel IR
  std::string name;  ///< that it was compiled under. Equal kernel IR may come with another
  Binary binary;     ///< with no listings

  /// The name, a newline, and the code.
  std::string payload() const { return name + '\n' + binary.code; }

  static SavedKernel from_payload(const ir::Hash& key, std::string_view payload) {
    const std::size_t end = payload.find('\n');
    return {key, std::string(payload.substr(0, end)), {std::string(payload.substr(end + 1))}};
  }
};

}  // namespace ingot::runtime
