#include "runtime/cuda/api.hpp"

namespace ingot::runtime::cuda {
namespace {

Api open_driver() {
  constexpr const char* name = "libcuda.so.1";
  void* handle = dlopen(name, RTLD_LAZY);
  if (handle == nullptr) {
    fail(Error::Kind::Device, "cuda is not available: {} was not found. Is the NVIDIA driver installed?", name);
  }
  Api driver{{handle, name}};
  int version = 0;
  CUresult result = driver.cuInit(0);
  if (result == CUDA_ERROR_STUB_LIBRARY) {
    fail(Error::Kind::Device, "cuda is not available: the {} found is the toolkit's stub, not the NVIDIA driver", name);
  }
  if (result == CUDA_SUCCESS) result = driver.cuDriverGetVersion(&version);
  if (result != CUDA_SUCCESS) fail(Error::Kind::Device, "cuda is not available: {}", driver.describe(result));
  // A cubin loads on any driver of its compiler's major version, or a later one.
  if (version / 1000 < CUDA_VERSION / 1000) {
    fail(Error::Kind::Device, "cuda is not available: ingot was built for CUDA {}, but the NVIDIA driver is for {}.{}",
         CUDA_VERSION / 1000, version / 1000, version % 1000 / 10);
  }
  return driver;
}

}  // namespace

std::string Api::describe(CUresult result) const {
  const char *name = nullptr, *text = nullptr;
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS || cuGetErrorString(result, &text) != CUDA_SUCCESS) {
    return fmt::format("error {}", static_cast<int>(result));
  }
  return fmt::format("{} ({})", text, name);
}

const Api& api() {
  static const Api& driver = *new Api(open_driver());  // never destroyed: a global tensor may outlive it
  return driver;
}

void check(CUresult result, const char* action, std::string_view subject) {
  if (result == CUDA_SUCCESS) return;
  fail(result == CUDA_ERROR_OUT_OF_MEMORY ? Error::Kind::OutOfMemory : Error::Kind::Device,
       "cuda: could not {}{}{}: {}", action, subject.empty() ? "" : " ", subject, api().describe(result));
}

// A failure here needs no report: the call that wanted the context fails too.
ContextScope::ContextScope(CUcontext context) noexcept : context_(context) {
  api().cuCtxGetCurrent(&displaced_);
  if (displaced_ != context_) api().cuCtxSetCurrent(context_);
}

ContextScope::~ContextScope() {
  if (displaced_ != context_) api().cuCtxSetCurrent(displaced_);
}

RelaxedScope::RelaxedScope(CUcontext context) noexcept : context_(context) {
  api().cuThreadExchangeStreamCaptureMode(&other_mode_);
}

RelaxedScope::~RelaxedScope() { api().cuThreadExchangeStreamCaptureMode(&other_mode_); }

}  // namespace ingot::runtime::cuda
