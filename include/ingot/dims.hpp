#pragma once
#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <vector>

namespace ingot {

/// A short list of integers, held inline: a shape, a set of axes, strides.
class Dims {
 public:
  /// The longest list, and so the highest rank of a tensor.
  static constexpr std::size_t capacity = 12;

  template <std::integral... I>
    requires(!std::same_as<I, bool> && ...)
  Dims(I... values) {
    (push_back(static_cast<std::int64_t>(values)), ...);
  }
  Dims(const std::vector<std::int64_t>& values) {
    for (const std::int64_t value : values) push_back(value);
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return values_.data() + size_; }

  /// A negative axis counts from the end. One that is out of range throws.
  std::int64_t operator[](std::int64_t axis) const { return values_[position(axis)]; }
  std::int64_t& operator[](std::int64_t axis) { return values_[position(axis)]; }

  void push_back(std::int64_t value) {
    if (size_ == capacity) throw_too_long();
    values_[size_++] = value;
  }

  bool operator==(const Dims& other) const {
    return std::equal(begin(), end(), other.begin(), other.end(), [](auto a, auto b) { return a == b; });
  }

 private:
  std::size_t position(std::int64_t axis) const {
    const std::size_t at = static_cast<std::size_t>(axis) + (axis < 0 ? size_ : 0);
    if (at >= size_) throw_no_axis(axis);
    return at;
  }
  [[noreturn]] static void throw_too_long();
  [[noreturn]] void throw_no_axis(std::int64_t axis) const;

  std::size_t size_ = 0;
  std::array<std::int64_t, capacity> values_{};
};

using Shape = Dims;

namespace detail {
/// Only `{}` converts to a list of these.
struct Nothing {
  explicit Nothing() = default;
};
using EmptyBraces = std::initializer_list<Nothing>;
}  // namespace detail

/// Prints "[2, 3]".
std::ostream& operator<<(std::ostream& out, const Dims& dims);

}  // namespace ingot
