// A user's kernel as CUDA or HIP C++.
#pragma once
#include <string>

#include "codegen/user_kernel.hpp"

namespace ingot::codegen::cxx {

std::string cuda_source(const UserKernel& kernel);
std::string hip_source(const UserKernel& kernel);

}  // namespace ingot::codegen::cxx
