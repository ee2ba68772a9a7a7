// The scalar operations as C++ expressions, with the meaning that ir/op.hpp gives them.
#pragma once
#include <span>

#include "codegen/cxx/registers.hpp"

namespace ingot::codegen::cxx {

/// One expression for each register of the result.
Expressions scalar_operation(ir::Op op, bool approximate, kir::Type result, std::span<const Registers> operands);

/// Whether an operation on F64, or else F32, calls the C function of its name through a helper that is not inlined.
bool is_long_function(ir::Op op, bool wide);

}  // namespace ingot::codegen::cxx
