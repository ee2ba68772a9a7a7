#include "runtime/rocm/api.hpp"

namespace ingot::runtime::rocm {
namespace {

Api open_runtime() {
  Api runtime{find_library("libamdhip64", hip_versions, rocm_folders())};
  if (const hipError_t result = runtime.hipInit(0); result != hipSuccess) {
    fail(Error::Kind::Device, "rocm is not available: {}. Is there an AMD GPU, and may this user open /dev/kfd?",
         runtime.describe(result));
  }
  return runtime;
}

}  // namespace

std::string Api::describe(hipError_t error) const {
  return fmt::format("{} ({})", hipGetErrorString(error), hipGetErrorName(error));
}

const Api& api() {
  static const Api& runtime = *new Api(open_runtime());  // never destroyed: a global tensor may outlive it
  return runtime;
}

// ROCm 6 keeps hipErrorNotReady too. ROCm 7 does not, and then the last error is still another library's.
hipError_t claim(hipError_t result) noexcept {
  if (result != hipSuccess && api().hipPeekAtLastError() == result) api().hipGetLastError();
  return result;
}

void check(hipError_t result, const char* action, std::string_view subject) {
  if (claim(result) == hipSuccess) return;
  fail(result == hipErrorOutOfMemory ? Error::Kind::OutOfMemory : Error::Kind::Device, "rocm: could not {}{}{}: {}",
       action, subject.empty() ? "" : " ", subject, api().describe(result));
}

// These fail only for an ordinal out of range, and the driver has checked its own.
GpuScope::GpuScope(int ordinal) noexcept : ordinal_(ordinal), displaced_(ordinal) {
  api().hipGetDevice(&displaced_);
  if (displaced_ != ordinal_) api().hipSetDevice(ordinal_);
}

GpuScope::~GpuScope() {
  if (displaced_ != ordinal_) api().hipSetDevice(displaced_);
}

RelaxedScope::RelaxedScope(int ordinal) noexcept : gpu_(ordinal) {
  api().hipThreadExchangeStreamCaptureMode(&other_mode_);
}

RelaxedScope::~RelaxedScope() { api().hipThreadExchangeStreamCaptureMode(&other_mode_); }

}  // namespace ingot::runtime::rocm
