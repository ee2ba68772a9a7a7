#include "runtime/wgpu/gpu.hpp"

#include <algorithm>
#include <thread>
#include <vector>

#include "runtime/guessed_gpu.hpp"

namespace ingot::runtime::wgpu {
namespace {

constexpr std::uint32_t min_workgroup_size = 256;  // that the schedules count on

constexpr std::uint32_t amd = 0x1002, apple = 0x106b, intel = 0x8086, nvidia = 0x10de;

std::uint32_t max_workgroup_size(const WGPULimits& limits) {
  return std::min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX);
}

struct Candidate {
  Owned<WGPUAdapter> adapter;
  std::string name;
  WGPUAdapterType type;
  std::uint32_t vendor;
  WGPULimits limits;

  bool has(WGPUNativeFeature feature) const {
    return api().wgpuAdapterHasFeature(adapter.get(), static_cast<WGPUFeatureName>(feature)) != 0;
  }

  /// The first thing that it lacks, or null.
  const char* lack() const {
    if (!has(WGPUNativeFeature_ShaderInt64)) return "64-bit integers";
    if (!has(WGPUNativeFeature_Subgroup)) return "subgroups";
    return max_workgroup_size(limits) < min_workgroup_size ? "workgroups of 256 threads" : nullptr;
  }
};

std::vector<Candidate> find_adapters(WGPUInstanceBackend backends) {
  static const WGPUInstanceExtras extras{.chain = {.sType = static_cast<WGPUSType>(WGPUSType_InstanceExtras)},
                                         .backends = backends};
  static const WGPUInstanceDescriptor descriptor{.nextInChain = &extras.chain};
  static WGPUInstance instance = api().wgpuCreateInstance(&descriptor);
  std::vector<WGPUAdapter> adapters(api().wgpuInstanceEnumerateAdapters(instance, nullptr, nullptr));
  if (!adapters.empty()) api().wgpuInstanceEnumerateAdapters(instance, nullptr, adapters.data());
  std::vector<Candidate> candidates;
  for (WGPUAdapter adapter : adapters) {
    WGPUAdapterInfo info{.adapterType = WGPUAdapterType_Unknown};
    api().wgpuAdapterGetInfo(adapter, &info);
    const std::uint32_t vendor = info.vendorID == 0 && text(info.device).starts_with("Apple") ? apple : info.vendorID;
    WGPULimits limits{};  // left so by an adapter that cannot tell them, which is then refused
    api().wgpuAdapterGetLimits(adapter, &limits);
    candidates.push_back(
        {{adapter, api().wgpuAdapterRelease}, std::string(text(info.device)), info.adapterType, vendor, limits});
    api().wgpuAdapterInfoFreeMembers(info);
  }
  return candidates;
}

// The API does not tell the size, which may even differ between shaders. Shuffles within the smallest that the
// vendor's GPUs have are right at any larger one.
int least_subgroup_size(const Candidate& candidate) {
  if (candidate.vendor == amd || candidate.vendor == apple || candidate.vendor == nvidia) return 32;
  return candidate.vendor == intel ? 8 : 4;
}

int processors(WGPUAdapterType type) {
  if (type == WGPUAdapterType_CPU) return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
  return type == WGPUAdapterType_DiscreteGPU ? discrete_processors : integrated_processors;
}

ir::Target target_of(const Candidate& candidate, const WGPULimits& limits) {
  ir::Target target;
  target.architecture = "wgsl";
  target.processors = processors(candidate.type);
  // The rest are left for scratch buffers and flags.
  target.max_buffers =
      static_cast<int>(std::min<std::uint32_t>(target.max_buffers, limits.maxStorageBuffersPerShaderStage / 4 * 3));
  target.subgroup_size = least_subgroup_size(candidate);
  target.max_workgroup_size = static_cast<int>(max_workgroup_size(limits));
  target.workgroup_memory_bytes = static_cast<int>(limits.maxComputeWorkgroupStorageSize);
  target.bytes_per_second = bytes_per_processor_second * target.processors;
  target.instructions_per_second = instructions_per_processor_second * target.processors;
  return target;
}

// An adapter may give the largest number for a limit, but in a request that stands for the small default.
WGPULimits as_request(WGPULimits limits) {
  for (std::uint32_t* limit : {&limits.maxStorageBuffersPerShaderStage, &limits.maxComputeWorkgroupsPerDimension}) {
    *limit = std::min(*limit, WGPU_LIMIT_U32_UNDEFINED - 1);
  }
  for (std::uint64_t* limit : {&limits.maxBufferSize, &limits.maxStorageBufferBindingSize}) {
    *limit = std::min(*limit, WGPU_LIMIT_U64_UNDEFINED - 1);
  }
  return limits;
}

// wgpu-native answers before the request returns.
void request_device(const Candidate& candidate, Gpu& gpu) {
  std::vector<WGPUFeatureName> features;
  for (const WGPUNativeFeature feature :
       {WGPUNativeFeature_ShaderInt64, WGPUNativeFeature_Subgroup, WGPUNativeFeature_ShaderF64}) {
    if (candidate.has(feature)) features.push_back(static_cast<WGPUFeatureName>(feature));
  }
  const WGPULimits wanted = as_request(candidate.limits);
  const WGPUDeviceDescriptor descriptor{.requiredFeatureCount = features.size(),
                                        .requiredFeatures = features.data(),
                                        .requiredLimits = &wanted,
                                        .deviceLostCallbackInfo = loss_callback(),
                                        .uncapturedErrorCallbackInfo = error_callback()};
  const auto answer = [](WGPURequestDeviceStatus, WGPUDevice device, WGPUStringView message, void* result,
                         void* cause) {
    *static_cast<WGPUDevice*>(result) = device;
    *static_cast<std::string*>(cause) = text(message);
  };
  std::string cause;
  api().wgpuAdapterRequestDevice(candidate.adapter.get(), &descriptor,
                                 {.mode = WGPUCallbackMode_AllowSpontaneous,
                                  .callback = answer,
                                  .userdata1 = static_cast<void*>(&gpu.device),
                                  .userdata2 = &cause});
  if (gpu.device == nullptr) fail(Error::Kind::Device, "{}: could not open {}: {}", device_kind, gpu.name, cause);
  if (api().wgpuDeviceGetLimits(gpu.device, &gpu.limits) != WGPUStatus_Success) {
    fail(Error::Kind::Device, "{}: could not read the limits of {}", device_kind, gpu.name);
  }
}

}  // namespace

Owned<WGPUBuffer> Gpu::try_allocate(std::size_t bytes, WGPUBufferUsage usage) const {
  const WGPUBufferDescriptor descriptor{.usage = usage, .size = bytes};
  Owned<WGPUBuffer> buffer(api().wgpuDeviceCreateBuffer(device, &descriptor), api().wgpuBufferRelease);
  const std::optional<Failure> failure = take_failure();
  if (failure && failure->type != WGPUErrorType_OutOfMemory) {
    fail(Error::Kind::Device, "{}: could not allocate memory: {}", device_kind, failure->message);
  }
  if (failure) buffer.reset();
  return buffer;
}

Owned<WGPUBuffer> Gpu::allocate(std::size_t bytes, WGPUBufferUsage usage) const {
  if (Owned<WGPUBuffer> buffer = try_allocate(bytes, usage)) return buffer;
  fail(Error::Kind::OutOfMemory, "{} is out of memory: {} bytes are wanted for its own use", device_kind, bytes);
}

Gpu open_gpu(WGPUInstanceBackend backends, int ordinal) {
  std::vector<Candidate> usable;
  std::string refusals;
  for (Candidate& candidate : find_adapters(backends)) {
    if (const char* lack = candidate.lack()) {
      refusals += fmt::format("; {} lacks {}", candidate.name, lack);
    } else {
      usable.push_back(std::move(candidate));
    }
  }
  if (ordinal >= std::ssize(usable)) {
    fail(Error::Kind::Device, "{}:{} is not available: this machine has {} usable adapter{}{}", device_kind, ordinal,
         usable.size(), usable.size() == 1 ? "" : "s", refusals);
  }
  std::ranges::stable_sort(
      usable, {}, [](const Candidate& each) { return std::pair(each.type == WGPUAdapterType_CPU, each.type); });
  const Candidate& chosen = usable[static_cast<std::size_t>(ordinal)];
  Gpu gpu{.name = chosen.name,
          .is_software = chosen.type == WGPUAdapterType_CPU,
          .has_f64 = chosen.has(WGPUNativeFeature_ShaderF64)};
  request_device(chosen, gpu);
  gpu.target = target_of(chosen, gpu.limits);
  return gpu;
}

}  // namespace ingot::runtime::wgpu
