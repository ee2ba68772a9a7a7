// HIP's runtime library, opened.
#pragma once
#include "runtime/rocm/hip.hpp"
#include "runtime/rocm/libraries.hpp"

namespace ingot::runtime::rocm {

struct Api {
  Library library;
  INGOT_IMPORT(hipInit);
  INGOT_IMPORT(hipGetLastError);
  INGOT_IMPORT(hipPeekAtLastError);
  INGOT_IMPORT(hipGetErrorName);
  INGOT_IMPORT(hipGetErrorString);
  INGOT_IMPORT(hipGetDeviceCount);
  INGOT_IMPORT(hipGetDevicePropertiesR0600);
  INGOT_IMPORT(hipGetDevice);
  INGOT_IMPORT(hipSetDevice);
  INGOT_IMPORT(hipStreamCreateWithFlags);
  INGOT_IMPORT(hipStreamSynchronize);
  INGOT_IMPORT(hipStreamWaitEvent);
  INGOT_IMPORT(hipThreadExchangeStreamCaptureMode);
  INGOT_IMPORT(hipEventCreateWithFlags);
  INGOT_IMPORT(hipEventDestroy);
  INGOT_IMPORT(hipEventRecord);
  INGOT_IMPORT(hipEventQuery);
  INGOT_IMPORT(hipEventSynchronize);
  INGOT_IMPORT(hipEventElapsedTime);
  INGOT_IMPORT(hipMalloc);
  INGOT_IMPORT(hipFree);
  INGOT_IMPORT(hipHostMalloc);
  INGOT_IMPORT(hipHostFree);
  INGOT_IMPORT(hipHostGetDevicePointer);
  INGOT_IMPORT(hipMemcpyHtoDAsync);
  INGOT_IMPORT(hipMemcpyDtoHAsync);
  INGOT_IMPORT(hipMemcpyPeerAsync);
  INGOT_IMPORT(hipModuleLoadData);
  INGOT_IMPORT(hipModuleUnload);
  INGOT_IMPORT(hipModuleGetFunction);
  INGOT_IMPORT(hipModuleLaunchKernel);

  /// "out of memory (hipErrorOutOfMemory)"
  std::string describe(hipError_t error) const;
};

/// Opens and initializes the runtime at the first call. Throws a Device error that says what is missing.
const Api& api();

/// Passes a call's result on. If HIP has kept it as the thread's last error, clears that, or another library would take
/// it for its own.
hipError_t claim(hipError_t result) noexcept;

/// Throws "rocm: could not ACTION SUBJECT: the cause", unless the call succeeded.
void check(hipError_t result, const char* action, std::string_view subject = {});

/// Makes a GPU the thread's current one for a scope. Other libraries on the thread get theirs back.
class GpuScope {
 public:
  explicit GpuScope(int ordinal) noexcept;
  ~GpuScope();
  GpuScope(const GpuScope&) = delete;
  GpuScope& operator=(const GpuScope&) = delete;

 private:
  int ordinal_;
  int displaced_;
};

/// A GpuScope for calls that allocate, free, load or wait. While any thread captures a stream into a graph, HIP refuses
/// those and spoils the capture, unless it is told that they are no part of it.
class RelaxedScope {
 public:
  explicit RelaxedScope(int ordinal) noexcept;
  ~RelaxedScope();
  RelaxedScope(const RelaxedScope&) = delete;
  RelaxedScope& operator=(const RelaxedScope&) = delete;

 private:
  GpuScope gpu_;
  hipStreamCaptureMode other_mode_ = hipStreamCaptureModeRelaxed;
};

}  // namespace ingot::runtime::rocm
