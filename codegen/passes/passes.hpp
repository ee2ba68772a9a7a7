// Passes that rewrite the types and the math that a target lacks. Each lane of a result depends on that lane of the
// operands alone, so it is the same at any vector width and in any kernel.
#pragma once
#include "codegen/kir/kernel.hpp"

namespace ingot::codegen {

/// Afterwards, half types are only moved, selected and bitcast; all arithmetic on them is done in F32. With
/// `keep_f16_casts`, casts between F16 and F32 remain too, and with `keep_f16_arithmetic` so do its Add, Sub and Mul.
kir::Kernel expand_half_types(const kir::Kernel& kernel, bool keep_f16_casts, bool keep_f16_arithmetic = false);

/// Writes approximate F32 operations in terms of those that a GPU has an instruction for: approximate Exp, Log, Sqrt,
/// Rsqrt and the reciprocal.
kir::Kernel approximate_math(const kir::Kernel& kernel);

/// Replaces what expand_math leaves to a math library: Sin, Cos, Erf, Erfc and Pow on F64.
kir::Kernel expand_library_math(const kir::Kernel& kernel);

/// Replaces transcendentals with arithmetic that has no table and rarely branches: all of them on F32, and Rsqrt, Exp,
/// Expm1, Log, Log1p, Tanh, Atan2, and Sin and Cos of all but huge angles on F64. Fmod is replaced too. Assumes that
/// none is on a half type, and that Fma rounds once. Pow on F32 uses F64, and Sin and Cos use U64. docs/cpu.md lists
/// the errors. With `keep_instructions`, the operations that approximate_math leaves remain, and Exp on F32 is built on
/// an approximate Pow of 2.
kir::Kernel expand_math(const kir::Kernel& kernel, bool keep_instructions = false);

/// Rounds Div and Sqrt on F32 correctly, given approximate ones and an Fma that rounds once. Subnormal operands count
/// as zero.
kir::Kernel round_quotients_and_roots(const kir::Kernel& kernel);

/// Spells out the cases that shading languages leave undefined. Afterwards integer arithmetic has at least 32 bits and
/// no Abs, only unsigned integers are divided, floats are cast only to integers that hold them, and no NaN reaches the
/// result of Min or Max. Without `orders_zeros`, neither do two zeros.
kir::Kernel expand_edge_cases(const kir::Kernel& kernel, bool orders_zeros);

}  // namespace ingot::codegen
