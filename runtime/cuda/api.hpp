// The part of CUDA's driver API that ingot uses.
#pragma once
#include <cuda.h>

#include <string>
#include <thread>

#include "runtime/library.hpp"

namespace ingot::runtime::cuda {

struct Api {
  Library library;
  INGOT_IMPORT(cuInit);
  INGOT_IMPORT(cuDriverGetVersion);
  INGOT_IMPORT(cuGetErrorName);
  INGOT_IMPORT(cuGetErrorString);
  INGOT_IMPORT(cuDeviceGet);
  INGOT_IMPORT(cuDeviceGetCount);
  INGOT_IMPORT(cuDeviceGetName);
  INGOT_IMPORT(cuDeviceTotalMem);
  INGOT_IMPORT(cuDeviceGetAttribute);
  INGOT_IMPORT(cuDeviceCanAccessPeer);
  INGOT_IMPORT(cuDevicePrimaryCtxRetain);
  INGOT_IMPORT(cuCtxGetCurrent);
  INGOT_IMPORT(cuCtxSetCurrent);
  INGOT_IMPORT(cuCtxEnablePeerAccess);
  INGOT_IMPORT(cuStreamCreate);
  INGOT_IMPORT(cuStreamSynchronize);
  INGOT_IMPORT(cuStreamGetCtx);
  INGOT_IMPORT(cuStreamIsCapturing);
  INGOT_IMPORT(cuThreadExchangeStreamCaptureMode);
  INGOT_IMPORT(cuStreamWaitEvent);
  INGOT_IMPORT(cuMemAlloc);
  INGOT_IMPORT(cuMemFree);
  INGOT_IMPORT(cuMemHostAlloc);
  INGOT_IMPORT(cuMemFreeHost);
  INGOT_IMPORT(cuMemcpyHtoDAsync);
  INGOT_IMPORT(cuMemcpyDtoHAsync);
  INGOT_IMPORT(cuMemcpyPeerAsync);
  INGOT_IMPORT(cuModuleLoadData);
  INGOT_IMPORT(cuModuleUnload);
  INGOT_IMPORT(cuModuleGetFunction);
  INGOT_IMPORT(cuFuncSetAttribute);
  INGOT_IMPORT(cuTensorMapEncodeTiled);
  INGOT_IMPORT(cuTensorMapEncodeIm2col);
  INGOT_IMPORT(cuLaunchKernelEx);
  INGOT_IMPORT(cuEventCreate);
  INGOT_IMPORT(cuEventDestroy);
  INGOT_IMPORT(cuEventRecord);
  INGOT_IMPORT(cuEventQuery);
  INGOT_IMPORT(cuEventSynchronize);
  INGOT_IMPORT(cuEventElapsedTime);
  INGOT_IMPORT(cuGraphCreate);
  INGOT_IMPORT(cuGraphDestroy);
  INGOT_IMPORT(cuGraphAddKernelNode);
  INGOT_IMPORT(cuGraphAddDependencies_v2);
  INGOT_IMPORT(cuGraphInstantiate);
  INGOT_IMPORT(cuGraphExecDestroy);
  INGOT_IMPORT(cuGraphExecKernelNodeSetParams);
  INGOT_IMPORT(cuGraphLaunch);

  /// "out of memory (CUDA_ERROR_OUT_OF_MEMORY)"
  std::string describe(CUresult result) const;
};

/// Opens and initializes the driver at the first call. Throws a Device error that says what is missing.
const Api& api();

/// Throws "cuda: could not ACTION SUBJECT: the cause", unless the call succeeded.
void check(CUresult result, const char* action, std::string_view subject = {});

/// A GPU's primary context, which other libraries in the process share, and one stream.
struct Queue {
  CUcontext context = nullptr;
  CUstream handle = nullptr;
  std::thread::id thread = {};  ///< whose default stream it is, if the handle is CU_STREAM_PER_THREAD
  /// Programmatic dependent launch: a kernel may be placed before its predecessor has drained, and waits for it there.
  bool overlaps_launches = false;

  /// No thread can name another's default stream. But the legacy stream waits for that, and is waited for by it.
  CUstream stream() const {
    return handle == CU_STREAM_PER_THREAD && thread != std::this_thread::get_id() ? CU_STREAM_LEGACY : handle;
  }
};

/// Makes a context current for a scope. The thread then gets back what it had, even if that was none.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context) noexcept;
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  CUcontext context_, displaced_ = nullptr;
};

/// A ContextScope for calls that allocate, free, load or wait. While any thread captures a stream into a graph, CUDA
/// refuses those and spoils the capture, unless it is told that they are no part of it.
class RelaxedScope {
 public:
  explicit RelaxedScope(CUcontext context) noexcept;
  ~RelaxedScope();
  RelaxedScope(const RelaxedScope&) = delete;
  RelaxedScope& operator=(const RelaxedScope&) = delete;

 private:
  ContextScope context_;
  CUstreamCaptureMode other_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace ingot::runtime::cuda
