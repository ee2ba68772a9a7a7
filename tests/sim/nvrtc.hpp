// The CUDA compiler, as far as the machine that runs the tests has it.
#pragma once
#include "runtime/cuda/compiler.hpp"

namespace ingot::sim {

/// False under INGOT_SIM_NVRTC=0, and where NVRTC is missing. Under CI=true a missing NVRTC throws.
bool uses_nvrtc();

/// runtime::cuda::compile, which a build without CUDA's headers lacks.
runtime::Binary compile(const kir::Kernel& kernel, const ir::Target& target, runtime::cuda::Output output,
                        bool with_listings);
void compile(const codegen::UserKernel& kernel, const ir::Target& target);

}  // namespace ingot::sim
