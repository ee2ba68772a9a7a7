// How ingot's element types are held in ATen's.
//
// ATen can convert the unsigned types past U8 and the 8-bit floats, but hardly compute with them. So the first are held
// in the signed type of their width, where wrapping arithmetic gives the same bits, and the second in bytes.
#pragma once
#include <ATen/core/Tensor.h>

#include "ir/types.hpp"

namespace ingot::runtime::aten {

/// ATen's name for the type.
inline at::ScalarType native_type(DType dtype) {
  using enum at::ScalarType;
  constexpr std::array types{Bool,   Char,          Short,       Int,  Long,     Byte,  UInt16, UInt32,
                             UInt64, Float8_e4m3fn, Float8_e5m2, Half, BFloat16, Float, Double};
  return types[static_cast<std::size_t>(dtype)];
}

inline int width_of(DType dtype) { return 8 * ir::size_of(dtype); }

inline DType signed_like(DType dtype) {
  constexpr std::array types{DType::I8, DType::I16, DType::I32, DType::I64};
  return types[static_cast<std::size_t>(std::countr_zero(static_cast<unsigned>(ir::size_of(dtype))))];
}

inline bool is_held_signed(DType dtype) { return ir::is_unsigned(dtype) && dtype != DType::U8; }

inline at::ScalarType held_type(DType dtype) {
  if (ir::is_fp8(dtype)) return at::kByte;
  return native_type(is_held_signed(dtype) ? signed_like(dtype) : dtype);
}

/// The extremes of the signed type that is as wide.
inline std::int64_t lowest_signed(DType dtype) { return INT64_MIN >> (64 - width_of(dtype)); }
inline std::int64_t highest_signed(DType dtype) { return ~lowest_signed(dtype); }

inline at::IntArrayRef sizes_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

/// Maps an unsigned type that is held signed to values that ATen orders rightly, and back. Leaves any other as it is.
inline at::Tensor ordered(const at::Tensor& x, DType dtype) {
  return is_held_signed(dtype) ? x.bitwise_xor(lowest_signed(dtype)) : x;
}

/// Integers whose order is that of Op::Min, or else Op::Max: -0 is below +0, and a NaN wins. ATen's has equal zeros.
class Ranking {
 public:
  Ranking(DType dtype, bool is_for_min) : dtype_(dtype), is_for_min_(is_for_min) {}

  at::Tensor rank(const at::Tensor& x) const {
    if (!ir::is_float(dtype_)) return ordered(x, dtype_);
    const std::int64_t winner = is_for_min_ ? lowest_signed(dtype_) : highest_signed(dtype_);
    return turn_negatives(x.view(native_type(signed_like(dtype_)))).masked_fill(x.isnan(), winner);
  }

  at::Tensor value(const at::Tensor& rank) const {
    return ir::is_float(dtype_) ? turn_negatives(rank).view(native_type(dtype_)) : ordered(rank, dtype_);
  }

 private:
  at::Tensor turn_negatives(const at::Tensor& bits) const {
    return bits.bitwise_xor(bits.bitwise_right_shift(width_of(dtype_) - 1).bitwise_and(highest_signed(dtype_)));
  }

  DType dtype_;
  bool is_for_min_;
};

}  // namespace ingot::runtime::aten
