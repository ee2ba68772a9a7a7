// What scalar operations mean, one element at a time. The reference for every interpreter and code generator.
#pragma once
#include <cstdint>

#include "ingot/dtype.hpp"
#include "ir/op.hpp"

namespace ingot::ir {

/// One element as it lies in memory, zero-extended to 64 bits.
using Bits = std::uint64_t;

/// Converts as Op::Cast does.
Bits convert(Bits value, DType from, DType to);
Bits from_double(double value, DType to);
Bits from_integer(std::int64_t value, DType to);
double to_double(Bits value, DType from);
std::int64_t to_integer(Bits value, DType from);

/// Whether a scalar operation takes operands of this type.
bool is_defined_on(Op op, DType dtype);
/// Applies a scalar operation. `operand` is the type of its last operand.
Bits apply(Op op, DType result, DType operand, Bits a, Bits b = 0, Bits c = 0);

}  // namespace ingot::ir
