#pragma once
#include <bit>
#include <cstdint>
#include <limits>
#include <source_location>
#include <utility>

#include "ingot/tensor.hpp"

namespace ingot {

/// Any C++ number, with all its digits.
struct Number {
  template <Arithmetic T>
  Number(T value) {
    if constexpr (std::floating_point<T>) {
      dtype = DType::F64;
      bits = std::bit_cast<std::uint64_t>(static_cast<double>(value));
    } else {
      bits = static_cast<std::uint64_t>(value);
      if (std::same_as<T, bool>) dtype = DType::Bool;
      if (std::is_unsigned_v<T> && bits > std::numeric_limits<std::int64_t>::max()) dtype = DType::U64;
    }
  }

#ifndef INGOT_INSIDE
 private:  // NOLINTBEGIN(readability-identifier-naming): they are public inside the library
#endif
  DType dtype = DType::I64;  ///< Bool, I64, F64, or U64 for an integer that I64 cannot hold
  bool compiled_in = false;
  std::uint64_t bits = 0;  // NOLINTEND(readability-identifier-naming)
};

/// What an operation takes: a tensor or a number, with the caller's line for errors and dumps.
/// A number adopts the other operand's type; a float number with an integer tensor gives F32.
class Operand {
 public:
  /// Borrows.
  Operand(const Tensor& tensor, std::source_location line = std::source_location::current())
      : borrowed_(&tensor), line_(line) {}
  /// Owns.
  Operand(Tensor&& tensor, std::source_location line = std::source_location::current())
      : owned_(std::move(tensor)), line_(line) {}
  template <Arithmetic T>
  Operand(T number, std::source_location line = std::source_location::current()) : Operand(Number(number), line) {}
  Operand(Number number, std::source_location line = std::source_location::current())
      : number_(number), is_number_(true), line_(line) {}

  /// A number becomes a tensor of rank 0 on the default device: Bool, I64 or F32.
  const Tensor& tensor() const {
    if (is_number_ && !owned_.defined()) hold_number();
    return borrowed_ != nullptr ? *borrowed_ : owned_;
  }

#ifndef INGOT_INSIDE
 private:
#endif
  bool is_number() const { return is_number_; }
  const Number& number() const { return number_; }
  std::source_location line() const { return line_; }

 private:
  void hold_number() const;

  const Tensor* borrowed_ = nullptr;
  mutable Tensor owned_;
  Number number_ = 0;
  bool is_number_ = false;
  std::source_location line_;
};

}  // namespace ingot
