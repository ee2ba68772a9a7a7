// Kernel IR to HSACO, through hiprtc. Needs no GPU, and serves several threads at once.
#pragma once
#include "runtime/driver.hpp"

namespace ingot::runtime::rocm {

/// Opens hiprtc, unless it is open already. Throws a Device error if it is missing.
void open_compiler();
/// See Driver::compiler_version.
std::string compiler_version();

/// Throws a Device error unless hiprtc knows this name: "gfx942".
void require_architecture(const std::string& name);

/// The listings are "hip", "hsaco", which is the code itself, "amdgcn" and "usage".
Binary compile(const kir::Kernel& kernel, const ir::Target& target, bool with_listings);
/// A mistake in the source is an Argument error.
Binary compile(const codegen::UserKernel& kernel, const ir::Target& target);

}  // namespace ingot::runtime::rocm
