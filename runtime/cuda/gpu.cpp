#include "runtime/cuda/gpu.hpp"

#include <array>

namespace ingot::runtime::cuda {
namespace {

constexpr int oldest_capability = 75;            // that CUDA 13 compiles for
constexpr int portable_cluster_size = 8;         // larger ones need an opt-in, and may not fit
constexpr int lanes_per_clock = 128;             // four schedulers, each issuing for one warp
constexpr double sustained_share = 0.9;          // of the memory's peak rate, which a copy reaches
constexpr double sustained_matrix_share = 0.75;  // likewise, of the tensor cores'

int attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  check(api().cuDeviceGetAttribute(&value, which, device), "read the GPU's attributes");
  return value;
}

CUdevice find_device(int ordinal) {
  int count = 0;
  check(api().cuDeviceGetCount(&count), "count the GPUs");
  if (ordinal < 0 || ordinal >= count) {
    fail(Error::Kind::Device, "cuda:{} is not available: this machine has {} GPU{}", ordinal, count,
         count == 1 ? "" : "s");
  }
  CUdevice device = 0;
  check(api().cuDeviceGet(&device, ordinal), "find the GPU");
  return device;
}

std::string name_of(CUdevice device) {
  std::array<char, 256> name{};
  check(api().cuDeviceGetName(name.data(), name.size(), device), "read the GPU's name");
  return name.data();
}

int capability_of(CUdevice device) {
  return 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

/// `clocks_per_second` counts those of all processors.
ir::MatrixUnit matrix_unit(int capability, double clocks_per_second) {
  const bool is_for_servers = capability == 80 || (capability >= 90 && capability < 120);
  const int operations_per_clock = !is_for_servers ? 512 : capability == 80 ? 2048 : 4096;
  return {.rows = 16,
          .columns = 16,
          .depth = 16,
          .takes_bf16 = true,
          .takes_tf32 = true,
          .operations_per_second = sustained_matrix_share * operations_per_clock * clocks_per_second,
          .takes_i8 = true,
          .takes_fp8 = capability == 90,
          .takes_f64 = capability == 90};
}

ir::Target target_of(CUdevice device, int capability) {
  ir::Target target;
  target.architecture = fmt::format("sm_{}{}", capability, capability == 90 ? "a" : "");
  target.processors = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  target.subgroup_size = attribute(device, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  target.max_workgroup_size = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  target.workgroup_memory_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  if (capability >= 90 && attribute(device, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) != 0) {
    target.max_cluster_size = portable_cluster_size;
  }
  // Clocks are in kHz, the bus is in bits, and memory transfers twice a clock. An integrated GPU may report zeros.
  const double transfers = 2e3 * attribute(device, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
  const double peak = transfers * attribute(device, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
  const double clock = 1e3 * attribute(device, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  if (peak > 0) target.bytes_per_second = sustained_share * peak;
  if (clock > 0) target.instructions_per_second = clock * lanes_per_clock * target.processors;
  target.large_workgroup_memory_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  target.has_async_copies = capability >= 80;
  target.has_warpgroups = capability == 90;
  if (capability >= 80) target.matrix = matrix_unit(capability, target.instructions_per_second / lanes_per_clock);
  return target;
}

}  // namespace

Gpu find_gpu(int ordinal) {
  const CUdevice device = find_device(ordinal);
  const int capability = capability_of(device);
  Gpu gpu{.device = device, .name = name_of(device), .capability = capability, .target = target_of(device, capability)};
  if (capability < oldest_capability) {
    fail(Error::Kind::Device, "cuda is not available: the {} is {}, and ingot needs sm_{} or later", gpu.name,
         gpu.target.architecture, oldest_capability);
  }
  check(api().cuDeviceTotalMem(&gpu.total_bytes, device), "measure the memory of the", gpu.name);
  return gpu;
}

}  // namespace ingot::runtime::cuda
