// The part of wgpu-native that ingot uses.
#pragma once
#include <wgpu.h>

#include <memory>
#include <optional>
#include <string_view>

#include "runtime/library.hpp"

namespace ingot::runtime::wgpu {

struct Api {
  Library library;
  INGOT_IMPORT(wgpuGetVersion);
  INGOT_IMPORT(wgpuCreateInstance);
  INGOT_IMPORT(wgpuInstanceEnumerateAdapters);
  INGOT_IMPORT(wgpuAdapterGetInfo);
  INGOT_IMPORT(wgpuAdapterInfoFreeMembers);
  INGOT_IMPORT(wgpuAdapterGetLimits);
  INGOT_IMPORT(wgpuAdapterHasFeature);
  INGOT_IMPORT(wgpuAdapterRequestDevice);
  INGOT_IMPORT(wgpuAdapterRelease);
  INGOT_IMPORT(wgpuDeviceGetLimits);
  INGOT_IMPORT(wgpuDeviceGetQueue);
  INGOT_IMPORT(wgpuDevicePoll);
  INGOT_IMPORT(wgpuDeviceCreateBuffer);
  INGOT_IMPORT(wgpuDeviceCreateBindGroup);
  INGOT_IMPORT(wgpuDeviceCreateBindGroupLayout);
  INGOT_IMPORT(wgpuDeviceCreatePipelineLayout);
  INGOT_IMPORT(wgpuDeviceCreateShaderModule);
  INGOT_IMPORT(wgpuDeviceCreateComputePipeline);
  INGOT_IMPORT(wgpuDeviceCreateCommandEncoder);
  INGOT_IMPORT(wgpuBufferMapAsync);
  INGOT_IMPORT(wgpuBufferGetConstMappedRange);
  INGOT_IMPORT(wgpuBufferUnmap);
  INGOT_IMPORT(wgpuBufferRelease);
  INGOT_IMPORT(wgpuBindGroupRelease);
  INGOT_IMPORT(wgpuBindGroupLayoutRelease);
  INGOT_IMPORT(wgpuPipelineLayoutRelease);
  INGOT_IMPORT(wgpuShaderModuleRelease);
  INGOT_IMPORT(wgpuComputePipelineRelease);
  INGOT_IMPORT(wgpuCommandEncoderBeginComputePass);
  INGOT_IMPORT(wgpuCommandEncoderCopyBufferToBuffer);
  INGOT_IMPORT(wgpuCommandEncoderClearBuffer);
  INGOT_IMPORT(wgpuCommandEncoderFinish);
  INGOT_IMPORT(wgpuCommandEncoderRelease);
  INGOT_IMPORT(wgpuCommandBufferRelease);
  INGOT_IMPORT(wgpuComputePassEncoderSetPipeline);
  INGOT_IMPORT(wgpuComputePassEncoderSetBindGroup);
  INGOT_IMPORT(wgpuComputePassEncoderDispatchWorkgroups);
  INGOT_IMPORT(wgpuComputePassEncoderEnd);
  INGOT_IMPORT(wgpuComputePassEncoderRelease);
  INGOT_IMPORT(wgpuQueueWriteBuffer);
  INGOT_IMPORT(wgpuQueueSubmitForIndex);
};

/// Opens the library at the first call. Throws a Device error that says what is missing.
const Api& api();

/// "wgpu" or "metal": the device that this plug-in serves.
extern const char* const device_kind;

/// Holds one reference. Queued work holds its own.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

std::string_view text(WGPUStringView view);

/// A failed call returns an invalid object, and reports through this callback on the calling thread.
WGPUUncapturedErrorCallbackInfo error_callback();
/// Or through this one, if the device is lost. Without it, that ends the process.
WGPUDeviceLostCallbackInfo loss_callback();

struct Failure {
  WGPUErrorType type;
  std::string message;
};

/// The first failure on this thread since the last look.
std::optional<Failure> take_failure();

/// Throws "wgpu: could not ACTION SUBJECT: the cause", if there was a failure.
void check(const char* action, std::string_view subject = {});

}  // namespace ingot::runtime::wgpu
