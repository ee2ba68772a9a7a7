// Kernel IR to cubin, through NVRTC. Needs no GPU, and serves several threads at once.
#pragma once
#include "runtime/driver.hpp"

namespace ingot::runtime::cuda {

/// Opens NVRTC, unless it is open already. Throws a Device error if it is missing.
void open_compiler();
/// See Driver::compiler_version.
std::string compiler_version();

/// Stopping at PTX is quicker, but leaves inline assembly unchecked and the binary without code.
enum class Output : std::uint8_t { Ptx, Cubin };

/// The listings are "cu", "ptx" and, with a cubin, "usage".
Binary compile(const kir::Kernel& kernel, const ir::Target& target, Output output, bool with_listings);
/// A mistake in the source is an Argument error.
Binary compile(const codegen::UserKernel& kernel, const ir::Target& target);

}  // namespace ingot::runtime::cuda
