// The CUDA driver as a host program calls it, without its header.
#pragma once
#include <dlfcn.h>
#include <doctest/doctest.h>

#include <string>

namespace ingot::test {

/// The arguments must have the types that the function declares. Requires it to succeed.
template <class... Arguments>
void call_cuda(const std::string& function, Arguments... arguments) {
  void* found = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), function.c_str());
  REQUIRE_MESSAGE(found != nullptr, function);
  const int result = reinterpret_cast<int (*)(Arguments...)>(found)(arguments...);
  REQUIRE_MESSAGE(result == 0, function);
}

/// Makes the first GPU's primary context current until the scope ends.
class PrimaryContext {
 public:
  PrimaryContext() {
    call_cuda("cuDevicePrimaryCtxRetain", &context_, 0);
    call_cuda("cuCtxPushCurrent_v2", context_);
  }
  ~PrimaryContext() { call_cuda("cuCtxPopCurrent_v2", &context_); }
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;

 private:
  void* context_ = nullptr;
};

/// In the current context.
inline void* new_cuda_stream() {
  constexpr unsigned non_blocking = 1;
  void* stream = nullptr;
  call_cuda("cuStreamCreate", &stream, non_blocking);
  return stream;
}

}  // namespace ingot::test
