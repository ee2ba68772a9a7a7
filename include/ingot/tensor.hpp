#pragma once
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <source_location>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "ingot/device.hpp"
#include "ingot/dims.hpp"
#include "ingot/dtype.hpp"
#include "ingot/error.hpp"

namespace ingot {

namespace runtime {
struct Value;
}
namespace detail {
struct History;
}

template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

/// The element type that holds a C++ type. A long double is held as a double.
template <Arithmetic T>
inline constexpr DType dtype_of = [] {
  using enum DType;
  constexpr DType integers[2][4] = {{U8, U16, U32, U64}, {I8, I16, I32, I64}};
  if constexpr (std::same_as<std::remove_cv_t<T>, bool>) {
    return Bool;
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == sizeof(float) ? F32 : F64;
  } else {
    return integers[std::is_signed_v<T> ? 1 : 0][std::countr_zero(sizeof(T))];
  }
}();

/// The line that called a function, for errors and dumps. Leave this argument out.
struct Caller {
  Caller(std::source_location here = std::source_location::current()) : line(here) {}
  std::source_location line;
};

/// An immutable array on a device, cheap to copy. Operations are recorded, and run when a result is read.
class Tensor {
 public:
  /// Holds nothing, like a tensor that was moved from. Using it throws.
  Tensor() = default;
  Tensor(const Tensor& other) noexcept;
  Tensor(Tensor&& other) noexcept : history_(std::move(other.history_)), value_(std::exchange(other.value_, nullptr)) {}
  Tensor& operator=(Tensor other) noexcept {
    std::swap(value_, other.value_);
    history_.swap(other.history_);
    return *this;
  }
  ~Tensor() {
    if (value_ != nullptr) release(value_);
  }

  bool defined() const { return value_ != nullptr; }
  const Shape& shape() const&;
  Shape shape() const&& { return shape(); }
  int rank() const;
  std::int64_t size() const;  ///< the number of elements
  DType dtype() const;
  Device device() const;

  // Reading computes the value and waits. Elements come in row-major order, and convert as `astype` does.

  /// The only element.
  template <Arithmetic T>
  T item(Caller caller = {}) const {
    T element{};
    read("item", std::span<T>(&element, 1), caller);
    return element;
  }

  template <Arithmetic T>
  std::vector<T> to_vector(Caller caller = {}) const {
    // A vector of bool has no array to read into.
    using Element = std::conditional_t<std::same_as<T, bool>, char, T>;
    std::vector<Element> elements(prepare_read("to_vector", caller));
    read("to_vector", std::span(elements), caller, dtype_of<T>);
    if constexpr (std::same_as<T, bool>) {
      return {elements.begin(), elements.end()};
    } else {
      return elements;
    }
  }

  /// Fills a contiguous range that has exactly `size()` elements.
  template <class Range>
  void copy_to(Range&& contiguous, Caller caller = {}) const {
    const std::span out(contiguous);
    read("copy_to", std::span(out.data(), out.size()), caller);
  }

#ifndef INGOT_INSIDE
 private:
#endif
  /// Takes over one reference.
  static Tensor adopt(runtime::Value* value) noexcept {
    Tensor tensor;
    tensor.value_ = value;
    return tensor;
  }
  runtime::Value* value() const { return value_; }
  const std::shared_ptr<detail::History>& history() const { return history_; }
  Tensor with_history(std::shared_ptr<detail::History> history) const;

 private:
  template <Arithmetic T>
  void read(const char* operation, std::span<T> out, Caller caller, DType as = dtype_of<T>) const {
    if constexpr (std::same_as<T, long double>) {
      std::vector<double> elements(out.size());
      read(operation, std::span(elements), caller);
      std::copy(elements.begin(), elements.end(), out.begin());
    } else {
      read_bytes(operation, as, std::as_writable_bytes(out), caller);
    }
  }
  /// Submits the work, so that a tensor too large for its device is refused before room is made for it here.
  std::size_t prepare_read(const char* operation, Caller caller) const;
  void read_bytes(const char* operation, DType as, std::span<std::byte> out, Caller caller) const;
  static void release(runtime::Value* value) noexcept;

  // In this order a move loads each as it was stored. A load that spans two recent stores would stall.
  std::shared_ptr<detail::History> history_;
  runtime::Value* value_ = nullptr;
};

/// Prints the elements as nested lists, then the type, shape and device. Of a large tensor, only the edges are read.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

/// Submits the work for these and keeps their values. Does not wait.
void eval(const Tensor& tensor, Caller = {});
void eval(std::initializer_list<Tensor> tensors, Caller = {});
void eval(const std::vector<Tensor>& tensors, Caller = {});

}  // namespace ingot
