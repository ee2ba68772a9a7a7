// Prints kir::Code::PairProducts.
#pragma once
#include "codegen/mlir/printer.hpp"

namespace ingot::codegen::mlir {

Operand print_pair_products(Printer& out, const Operand& left, const Operand& right, const Operand& sum);

}  // namespace ingot::codegen::mlir
