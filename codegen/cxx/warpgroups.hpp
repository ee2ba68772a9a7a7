// The instructions that only Hopper has: signals, tile loads and warpgroup products.
#pragma once
#include <span>

#include "codegen/cxx/dialect.hpp"
#include "codegen/cxx/registers.hpp"

namespace ingot::codegen::cxx {

void add_warpgroup_helpers(Table& table);

/// `sums` are the variables of the results, which start as the first operands and change in place.
std::string warpgroup_statement(const kir::Kernel& kernel, const kir::Instruction& instruction,
                                std::span<const Registers> operands, const Expressions& sums);

}  // namespace ingot::codegen::cxx
