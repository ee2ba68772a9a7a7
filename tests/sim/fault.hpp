#pragma once
#include <fmt/core.h>

#include <cstdint>
#include <string>

namespace ingot::sim {

/// What a thread did wrong. The interpreter adds who and where.
struct Fault {
  std::string what;
};

inline void check_bounds(std::int64_t index, std::size_t count, std::int64_t size) {
  if (index >= 0 && index <= size - static_cast<std::int64_t>(count)) return;
  throw Fault{fmt::format("out of bounds: {} element{} at index {} of {}", count, count == 1 ? "" : "s", index, size)};
}

/// `multiple` is a power of two.
inline void check_alignment(const char* what, std::int64_t value, std::int64_t multiple) {
  if ((value & (multiple - 1)) == 0) return;
  throw Fault{fmt::format("misaligned: {} {} is no multiple of {}", what, value, multiple)};
}

}  // namespace ingot::sim
