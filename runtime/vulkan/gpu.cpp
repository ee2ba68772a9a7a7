#include "runtime/vulkan/gpu.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <thread>
#include <utility>

#include "runtime/guessed_gpu.hpp"
#include "runtime/vulkan/matrices.hpp"

namespace ingot::runtime::vulkan {
namespace {

constexpr std::uint32_t max_pushed_bytes = 256;
constexpr std::uint32_t min_workgroup_size = 256;  // that the schedules count on

// Its macro is among the provisional ones, which the header leaves out.
constexpr const char* portability_subset = "VK_KHR_portability_subset";

void chain(auto& head, auto& link) { link.pNext = std::exchange(head.pNext, &link); }

int widths_tied_to_f16(VkShaderFloatControlsIndependence independence) {
  if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL) return 16;
  return independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY ? 16 | 64 : 16 | 32 | 64;
}

int widths_with(VkBool32 f16, VkBool32 f32, VkBool32 f64) {
  return (f16 != VK_FALSE ? 16 : 0) | (f32 != VK_FALSE ? 32 : 0) | (f64 != VK_FALSE ? 64 : 0);
}

/// Those that are used where a device has them.
struct Extensions {
  bool float_atomics = false, matrices = false, bf16 = false;

  std::vector<const char*> names() const {
    std::vector<const char*> names;
    if (float_atomics) names.push_back(VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME);
    if (matrices) names.push_back(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
    if (bf16) names.push_back(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
    return names;
  }
};

/// Both what a device has and what is asked of it. Its members point at each other.
struct FeatureSet {
  explicit FeatureSet(Extensions extensions) {
    chain(core, v11);
    chain(core, v12);
    chain(core, v13);
    if (extensions.float_atomics) chain(core, float_atomics);
    if (extensions.matrices) chain(core, matrices);
    if (extensions.bf16) chain(core, bf16);
  }
  FeatureSet(const FeatureSet&) = delete;
  FeatureSet& operator=(const FeatureSet&) = delete;

  auto required() {
    return std::to_array<std::pair<const char*, VkBool32*>>({
        {"shaderInt64", &core.features.shaderInt64},
        {"shaderInt16", &core.features.shaderInt16},
        {"shaderInt8", &v12.shaderInt8},
        {"storageBuffer16BitAccess", &v11.storageBuffer16BitAccess},
        {"storageBuffer8BitAccess", &v12.storageBuffer8BitAccess},
        {"bufferDeviceAddress", &v12.bufferDeviceAddress},
        {"timelineSemaphore", &v12.timelineSemaphore},
        {"computeFullSubgroups", &v13.computeFullSubgroups},
    });
  }

  auto for_matrices() { return std::array{&matrices.cooperativeMatrix, &v12.vulkanMemoryModel, &v12.shaderFloat16}; }
  auto for_bf16_matrices() { return std::array{&bf16.shaderBFloat16Type, &bf16.shaderBFloat16CooperativeMatrix}; }

  VkPhysicalDeviceFeatures2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan13Features v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT float_atomics{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceShaderBfloat16FeaturesKHR bf16{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR};
};

bool are_on(std::span<VkBool32* const> features) {
  return std::ranges::all_of(features, [](const VkBool32* feature) { return *feature != VK_FALSE; });
}

void turn_on(std::span<VkBool32* const> features) {
  for (VkBool32* feature : features) *feature = VK_TRUE;
}

class Candidate {
 public:
  explicit Candidate(VkPhysicalDevice physical)
      : physical_(physical),
        extensions_(enumerate<VkExtensionProperties>(api().vkEnumerateDeviceExtensionProperties, physical, nullptr)),
        families_(enumerate<VkQueueFamilyProperties>(api().vkGetPhysicalDeviceQueueFamilyProperties, physical)),
        features_({has(VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME), has(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME),
                   has(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME)}) {
    api().vkGetPhysicalDeviceProperties(physical, &core_.properties);
    if (core_.properties.apiVersion < VK_API_VERSION_1_3) return;
    chain(core_, v11_);
    chain(core_, v12_);
    chain(core_, v13_);
    if (has(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(core_, nvidia_);
    if (has(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) chain(core_, amd_);
    api().vkGetPhysicalDeviceProperties2(physical, &core_);
    api().vkGetPhysicalDeviceFeatures2(physical, &features_.core);
  }

  std::string name() const { return core_.properties.deviceName; }

  int rank() const {
    constexpr std::array kinds{VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
                               VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_OTHER};
    return static_cast<int>(std::ranges::find(kinds, core_.properties.deviceType) - kinds.begin());
  }

  /// The first thing that it lacks, or null.
  const char* lack() {
    if (core_.properties.apiVersion < VK_API_VERSION_1_3) return "Vulkan 1.3";
    for (const auto& [name, feature] : features_.required()) {
      if (*feature == VK_FALSE) return name;
    }
    if (v12_.shaderSignedZeroInfNanPreserveFloat32 == VK_FALSE) return "shaderSignedZeroInfNanPreserveFloat32";
    if ((v11_.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) == 0) return "subgroup shuffles";
    if (max_workgroup_size() < min_workgroup_size) return "workgroups of 256 threads";
    return queue_family() == families_.size() ? "a compute queue" : nullptr;
  }

  Gpu open() {
    Gpu gpu{.physical = physical_,
            .queue_family = queue_family(),
            .name = name(),
            .is_software = is(VK_PHYSICAL_DEVICE_TYPE_CPU),
            .has_f16 = features_.v12.shaderFloat16 != VK_FALSE,
            .max_workgroups = limits().maxComputeWorkGroupCount[0],
            .max_buffer_bytes = std::min(v11_.maxMemoryAllocationSize, v13_.maxBufferSize),
            .clock_bits = families_[queue_family()].timestampValidBits,
            .seconds_per_tick = 1e-9 * limits().timestampPeriod,
            .target = target(),
            .features = shader_features()};
    gpu.device = create_device(gpu);
    return gpu;
  }

 private:
  const VkPhysicalDeviceLimits& limits() const { return core_.properties.limits; }
  std::uint32_t max_workgroup_size() const {
    return std::min(limits().maxComputeWorkGroupInvocations, limits().maxComputeWorkGroupSize[0]);
  }
  bool is(VkPhysicalDeviceType type) const { return core_.properties.deviceType == type; }

  bool has(std::string_view extension) const {
    return std::ranges::any_of(extensions_, [&](const auto& each) { return extension == each.extensionName; });
  }

  // A queue without graphics does not hold up the display.
  std::uint32_t queue_family() const {
    const auto find = [&](VkQueueFlags among) {
      const auto computes = [&](const auto& family) { return (family.queueFlags & among) == VK_QUEUE_COMPUTE_BIT; };
      return static_cast<std::uint32_t>(std::ranges::find_if(families_, computes) - families_.begin());
    };
    const std::uint32_t dedicated = find(VK_QUEUE_COMPUTE_BIT | VK_QUEUE_GRAPHICS_BIT);
    return dedicated < families_.size() ? dedicated : find(VK_QUEUE_COMPUTE_BIT);
  }

  int processors() const {
    if (nvidia_.shaderSMCount > 0) return static_cast<int>(nvidia_.shaderSMCount);
    if (amd_.activeComputeUnitCount > 0) return static_cast<int>(amd_.activeComputeUnitCount);
    if (is(VK_PHYSICAL_DEVICE_TYPE_CPU)) return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
    return is(VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) ? discrete_processors : integrated_processors;
  }

  ir::Target target() {
    ir::Target target;
    target.architecture = "spirv";
    target.processors = processors();
    target.subgroup_size = static_cast<int>(v11_.subgroupSize);
    target.max_workgroup_size = static_cast<int>(max_workgroup_size());
    target.workgroup_memory_bytes = static_cast<int>(limits().maxComputeSharedMemorySize);
    target.bytes_per_second = bytes_per_processor_second * target.processors;
    target.instructions_per_second = instructions_per_processor_second * target.processors;
    if (are_on(features_.for_matrices())) target.matrix = find_matrix_unit(physical_);
    target.matrix.takes_bf16 = target.matrix.takes_bf16 && are_on(features_.for_bf16_matrices());
    if (target.matrix.rows > 0)
      target.matrix.operations_per_second = matrix_operations_per_processor_second * target.processors;
    return target;
  }

  codegen::shader::Features shader_features() const {
    const bool has_f64 = (features_.core.features.shaderFloat64 & v12_.shaderSignedZeroInfNanPreserveFloat64) != 0;
    const int rounding_widths = widths_tied_to_f16(v12_.roundingModeIndependence);
    const int subnormal_widths = widths_tied_to_f16(v12_.denormBehaviorIndependence);
    // A mode of F16 is of use only if the widths that are tied to it have it too.
    const auto covers = [&](int offered, int tied) {
      return (tied & ~offered & (has_f64 ? 16 | 32 | 64 : 16 | 32)) == 0;
    };
    const bool rounds_to_even = covers(widths_with(v12_.shaderRoundingModeRTEFloat16, v12_.shaderRoundingModeRTEFloat32,
                                                   v12_.shaderRoundingModeRTEFloat64),
                                       rounding_widths);
    const bool has_mode = covers(widths_with(v12_.shaderDenormPreserveFloat16, v12_.shaderDenormPreserveFloat32,
                                             v12_.shaderDenormPreserveFloat64),
                                 subnormal_widths);
    const bool keeps_f16_subnormals = has_mode || v12_.driverID == VK_DRIVER_ID_MESA_LLVMPIPE;  // always, unasked
    return {.f64 = has_f64,
            .f16_casts = (features_.v12.shaderFloat16 & v12_.shaderSignedZeroInfNanPreserveFloat16) != 0 &&
                         rounds_to_even && keeps_f16_subnormals,
            .has_f16_subnormal_mode = has_mode,
            .rounding_widths = rounding_widths,
            .subnormal_widths = subnormal_widths,
            .f32_atomics = features_.float_atomics.shaderBufferFloat32AtomicAdd != VK_FALSE,
            .wide_atomics = features_.v12.shaderBufferInt64Atomics != VK_FALSE,
            .max_inline_argument_bytes = static_cast<int>(std::min(limits().maxPushConstantsSize, max_pushed_bytes))};
  }

  VkDevice create_device(const Gpu& gpu) const {
    const Extensions used{gpu.features.f32_atomics, gpu.target.matrix.rows > 0, gpu.target.matrix.takes_bf16};
    FeatureSet wanted(used);
    for (const auto& [name, feature] : wanted.required()) *feature = VK_TRUE;
    wanted.core.features.shaderFloat64 = static_cast<VkBool32>(gpu.features.f64);
    wanted.v12.shaderFloat16 = features_.v12.shaderFloat16;
    wanted.v12.shaderBufferInt64Atomics = static_cast<VkBool32>(gpu.features.wide_atomics);
    wanted.float_atomics.shaderBufferFloat32AtomicAdd = VK_TRUE;
    if (used.matrices) turn_on(wanted.for_matrices());
    if (used.bf16) turn_on(wanted.for_bf16_matrices());
    wanted.v12.vulkanMemoryModelDeviceScope = wanted.v12.vulkanMemoryModel & features_.v12.vulkanMemoryModelDeviceScope;
    std::vector<const char*> extensions = used.names();
    if (has(portability_subset)) extensions.push_back(portability_subset);  // which must be enabled where it is listed
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                        .queueFamilyIndex = gpu.queue_family,
                                        .queueCount = 1,
                                        .pQueuePriorities = &priority};
    const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                  .pNext = &wanted.core,
                                  .queueCreateInfoCount = 1,
                                  .pQueueCreateInfos = &queue,
                                  .enabledExtensionCount = static_cast<std::uint32_t>(extensions.size()),
                                  .ppEnabledExtensionNames = extensions.data()};
    VkDevice device = nullptr;
    check(api().vkCreateDevice(physical_, &info, nullptr, &device), "open", gpu.name);
    return device;
  }

  VkPhysicalDevice physical_;
  std::vector<VkExtensionProperties> extensions_;
  std::vector<VkQueueFamilyProperties> families_;
  FeatureSet features_;
  VkPhysicalDeviceProperties2 core_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceVulkan11Properties v11_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in
  VkPhysicalDeviceVulkan12Properties v12_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan13Properties v13_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
};

}  // namespace

Gpu open_gpu(int ordinal) {
  std::vector<std::unique_ptr<Candidate>> usable;
  std::string refusals;
  for (VkPhysicalDevice physical : enumerate<VkPhysicalDevice>(api().vkEnumeratePhysicalDevices, api().instance)) {
    auto candidate = std::make_unique<Candidate>(physical);
    if (const char* lack = candidate->lack()) {
      refusals += fmt::format("; {} lacks {}", candidate->name(), lack);
    } else {
      usable.push_back(std::move(candidate));
    }
  }
  if (ordinal >= std::ssize(usable)) {
    fail(Error::Kind::Device, "vulkan:{} is not available: this machine has {} usable device{}{}", ordinal,
         usable.size(), usable.size() == 1 ? "" : "s", refusals);
  }
  std::ranges::stable_sort(usable, {}, &Candidate::rank);
  return usable[static_cast<std::size_t>(ordinal)]->open();
}

}  // namespace ingot::runtime::vulkan
