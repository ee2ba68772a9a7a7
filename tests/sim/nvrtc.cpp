#include "tests/sim/nvrtc.hpp"

#include <cstdlib>

#include "ir/fail.hpp"

namespace ingot::sim {
namespace {

bool variable_is(const char* name, std::string_view value) {
  const char* found = std::getenv(name);
  return found != nullptr && found == value;
}

#ifdef INGOT_HAS_CUDA_COMPILER
using runtime::cuda::open_compiler;
#else
[[noreturn]] void open_compiler() { fail(Error::Kind::Device, "ingot was built without CUDA's headers"); }
#endif

}  // namespace

bool uses_nvrtc() {
  if (variable_is("INGOT_SIM_NVRTC", "0")) return false;
  try {
    open_compiler();
    return true;
  } catch (const Error& error) {
    if (variable_is("CI", "true")) fail(Error::Kind::Device, "sim needs NVRTC under CI=true: {}", error.what());
    return false;
  }
}

#ifdef INGOT_HAS_CUDA_COMPILER
runtime::Binary compile(const kir::Kernel& kernel, const ir::Target& target, runtime::cuda::Output output,
                        bool with_listings) {
  return runtime::cuda::compile(kernel, target, output, with_listings);
}
void compile(const codegen::UserKernel& kernel, const ir::Target& target) { runtime::cuda::compile(kernel, target); }
#else
void compile(const codegen::UserKernel&, const ir::Target&) { open_compiler(); }
runtime::Binary compile(const kir::Kernel&, const ir::Target&, runtime::cuda::Output, bool) { open_compiler(); }
#endif

}  // namespace ingot::sim
