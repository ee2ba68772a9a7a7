// Compiles MLIR text to object code, with LLVM. Any number of threads may do so at once.
#pragma once
#include <string>

#include "runtime/cpu/processor.hpp"
#include "runtime/driver.hpp"

/// The one symbol of `libingot-cpu-compiler.so`. The listings are "mlir" and "s".
extern "C" [[gnu::visibility("default")]] void ingot_compile_mlir(const std::string& text,
                                                                  const ingot::runtime::cpu::Processor& processor,
                                                                  bool with_listings, ingot::runtime::Binary& binary);
