// Prints kernel IR as a GLSL compute shader for Vulkan 1.3.
#pragma once
#include <string>

#include "codegen/kir/kernel.hpp"
#include "codegen/shader/features.hpp"
#include "ir/target.hpp"

namespace ingot::codegen::glsl {

/// Buffers are reached by their addresses, so a shader has no descriptors.
std::string emit(const kir::Kernel& kernel, const ir::Target& target, const shader::Features& features);

/// Whether the shader numbers its threads by their subgroups, which must then be full and of the target's size.
bool needs_full_subgroups(const kir::Kernel& kernel, const ir::Target& target);

}  // namespace ingot::codegen::glsl
