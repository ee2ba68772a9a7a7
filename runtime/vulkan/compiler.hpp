// Kernel IR to SPIR-V, by way of GLSL. Needs no device.
#pragma once
#include "codegen/shader/features.hpp"
#include "runtime/driver.hpp"

namespace ingot::runtime::vulkan {

/// Opens shaderc and SPIRV-Tools. Throws a Device error that says what is missing.
void require_compiler();
/// Does not load the compiler.
std::string compiler_version();

/// Validated and optimised. The listings are "comp" and "spvasm".
Binary compile(const kir::Kernel& kernel, const ir::Target& target, const codegen::shader::Features& features,
               bool with_listings);
/// A mistake in the source is an Argument error.
Binary compile(const codegen::UserKernel& kernel, const codegen::shader::Features& features);

}  // namespace ingot::runtime::vulkan
