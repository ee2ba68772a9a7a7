// The part of HIP's C interface that ingot uses, as ROCm 6 and 7 have it. Declared here so that building needs no ROCm.
#pragma once
#include <array>
#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming, performance-enum-size): the names and sizes are AMD's
enum hipError_t : int { hipSuccess = 0, hipErrorOutOfMemory = 2, hipErrorNoDevice = 100, hipErrorNotReady = 600 };
enum hipStreamCaptureMode : int { hipStreamCaptureModeRelaxed = 2 };
using hipStream_t = struct ihipStream_t*;
using hipEvent_t = struct ihipEvent_t*;
using hipModule_t = struct ihipModule_t*;
using hipFunction_t = struct ihipModuleSymbol_t*;

inline constexpr unsigned hipStreamNonBlocking = 0x1, hipEventDefault = 0x0, hipEventDisableTiming = 0x2;
inline constexpr unsigned hipHostMallocPortable = 0x1, hipHostMallocMapped = 0x2, hipHostMallocCoherent = 0x40000000;
inline constexpr std::uintptr_t HIP_LAUNCH_PARAM_BUFFER_POINTER = 1, HIP_LAUNCH_PARAM_BUFFER_SIZE = 2,
                                HIP_LAUNCH_PARAM_END = 3;

/// The layout of ROCm 6.0, which the suffix freezes.
struct hipDeviceProp_tR0600 {
  std::array<char, 256> name;
  std::array<std::byte, 40> unused_0;
  std::size_t sharedMemPerBlock;
  int regsPerBlock, warpSize;
  std::size_t memPitch;
  int maxThreadsPerBlock;
  std::array<std::byte, 64> unused_1;
  int multiProcessorCount;
  std::array<std::byte, 768> unused_2;
  std::array<char, 256> gcnArchName;  ///< with its features: "gfx90a:sramecc+:xnack-"
  std::array<std::byte, 56> unused_3;
};

enum hiprtcResult : int { HIPRTC_SUCCESS = 0, HIPRTC_ERROR_COMPILATION = 6 };
using hiprtcProgram = struct hiprtcProgramHandle*;

extern "C" {
hipError_t hipInit(unsigned flags);
hipError_t hipGetLastError();
hipError_t hipPeekAtLastError();
const char* hipGetErrorName(hipError_t error);
const char* hipGetErrorString(hipError_t error);
hipError_t hipGetDeviceCount(int* count);
hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_tR0600* properties, int device);
hipError_t hipGetDevice(int* device);
hipError_t hipSetDevice(int device);
hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags);
hipError_t hipStreamSynchronize(hipStream_t stream);
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags);
hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode);
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags);
hipError_t hipEventDestroy(hipEvent_t event);
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream);
hipError_t hipEventQuery(hipEvent_t event);
hipError_t hipEventSynchronize(hipEvent_t event);
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop);
hipError_t hipMalloc(void** memory, std::size_t bytes);
hipError_t hipFree(void* memory);
hipError_t hipHostMalloc(void** memory, std::size_t bytes, unsigned flags);
hipError_t hipHostFree(void* memory);
hipError_t hipHostGetDevicePointer(void** on_device, void* on_host, unsigned flags);
hipError_t hipMemcpyHtoDAsync(void* to, const void* from, std::size_t bytes, hipStream_t stream);
hipError_t hipMemcpyDtoHAsync(void* to, const void* from, std::size_t bytes, hipStream_t stream);
hipError_t hipMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, std::size_t bytes,
                              hipStream_t stream);
hipError_t hipModuleLoadData(hipModule_t* module, const void* image);
hipError_t hipModuleUnload(hipModule_t module);
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name);
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                 hipStream_t stream, void** parameters, void** extra);

const char* hiprtcGetErrorString(hiprtcResult result);
hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* source, const char* name, int header_count,
                                 const char** headers, const char** header_names);
hiprtcResult hiprtcDestroyProgram(hiprtcProgram* program);
hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int option_count, const char** options);
hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, std::size_t* size);
hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char* log);
hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, std::size_t* size);
hiprtcResult hiprtcGetCode(hiprtcProgram program, char* code);

// Of the code object manager, which does hiprtc's work. Zero is success.
int amd_comgr_get_isa_count(std::size_t* count);
int amd_comgr_get_isa_name(std::size_t index, const char** name);
}
// NOLINTEND(readability-identifier-naming, performance-enum-size)
