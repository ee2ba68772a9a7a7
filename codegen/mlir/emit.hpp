// Prints kernel IR as MLIR: scf for control, arith, math and vector for values, and the llvm dialect for memory.
#pragma once
#include <cstdint>
#include <string>

#include "codegen/kir/kernel.hpp"
#include "ir/target.hpp"

namespace ingot::codegen {

/// Runs one workgroup. `memory` holds its arrays: the larger of the Target's two sizes of workgroup memory, aligned to
/// its vectors.
using MlirEntry = void(const std::uint64_t* arguments, std::int32_t workgroup, void* memory);

/// The name of a kernel's MlirEntry.
std::string mlir_symbol(const kir::Kernel& kernel);

/// Takes a kernel with workgroups of one thread, after expand_half_types. Transcendentals call the C library.
std::string emit_mlir(const kir::Kernel& kernel, const ir::Target& target);

}  // namespace ingot::codegen
