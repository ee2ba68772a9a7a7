// Plug-ins, and what one may offer beside its driver: a compiler that needs no hardware.
#pragma once
#include "runtime/driver.hpp"

namespace ingot::runtime {

/// A symbol of `libingot-KIND.so`, which is loaded if need be. Throws a Device error that says what is missing.
void* find_in_plug_in(std::string_view kind, const char* symbol);

/// Compiles a kernel to the end, with listings, for one of codegen::named_targets().
using CrossCompiler = Binary (*)(const kir::Kernel& kernel, const ir::Target& target);

/// Throws a Device error if the plug-in or its vendor's compiler is missing.
inline CrossCompiler open_cross_compiler(std::string_view kind) {
  return reinterpret_cast<CrossCompiler (*)()>(find_in_plug_in(kind, "ingot_open_compiler"))();
}

}  // namespace ingot::runtime

/// What open_cross_compiler calls.
extern "C" [[gnu::visibility("default")]] ingot::runtime::CrossCompiler ingot_open_compiler();
