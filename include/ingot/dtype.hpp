#pragma once
#include <cstdint>
#include <iosfwd>

namespace ingot {

/// The type of a tensor's elements. The two 8-bit floats are those of the OCP specification.
enum class DType : std::uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F8E4M3, F8E5M2, F16, BF16, F32, F64 };

/// Prints the short name: "bool", "i32", "bf16".
std::ostream& operator<<(std::ostream& out, DType dtype);

}  // namespace ingot
