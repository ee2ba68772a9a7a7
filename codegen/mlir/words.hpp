// Prints kir::Code::WordProducts.
#pragma once
#include "codegen/mlir/printer.hpp"

namespace ingot::codegen::mlir {

Operand print_word_products(Printer& out, int parts, const Operand& left, const Operand& right, const Operand& sum);

}  // namespace ingot::codegen::mlir
