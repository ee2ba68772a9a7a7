// A user's kernel as a GLSL compute shader.
#pragma once
#include <string>

#include "codegen/user_kernel.hpp"

namespace ingot::codegen::glsl {

std::string source(const UserKernel& kernel, int max_inline_argument_bytes);

}  // namespace ingot::codegen::glsl
